import init, { type InitInput } from "./core.js";
import { CirclegameError } from "./error.js";

let loading: Promise<unknown> | undefined;

/** Loads the WebAssembly module once. After a failure, the next call tries again. */
export function load(source: (url: URL) => InitInput | Promise<InitInput>): Promise<unknown> {
  const url = new URL("./core_bg.wasm", import.meta.url);
  loading ??= init({ module_or_path: source(url) }).catch((error: Error) => {
    loading = undefined;
    throw new CirclegameError("unavailable", `cannot load circlegame's module: ${error.message}`);
  });
  return loading;
}
