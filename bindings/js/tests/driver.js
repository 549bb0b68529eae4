// The JavaScript clients for the cases in crates/circlegame/tests/product/clients.
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { browse } from "./support.js";

const [platform, ...server] = process.argv.slice(2);
const options = {
  server,
  provider: process.env.PROVIDER,
  token: process.env.TOKEN,
  allowSimulated: "ALLOW_SIMULATED" in process.env,
  connectTimeoutMs: 2000,
};

// It runs here or in the page.
async function ask({ module, options, verb, item }) {
  const { Client, CirclegameError } = await import(module);
  globalThis.client ??= new Client(options);
  try {
    const answer = await globalThis.client[verb](verb === "file" ? new Uint8Array(item) : item);
    return answer.listed ? `listed ${answer.value}` : "clear";
  } catch (error) {
    if (error instanceof CirclegameError) return `error ${error.message}`;
    throw error;
  }
}

const site = platform === "browser" ? await browse() : undefined;
const page = await site?.browser.newPage();
await page?.goto(site.url);
for await (const line of createInterface({ input: process.stdin })) {
  const [, verb, text] = /(\S+) (.*)/.exec(line);
  const item = verb === "file" ? [...readFileSync(text)] : text;
  const call = { module: page ? "/dist/browser.js" : "circlegame", options, verb, item };
  console.log(await (page ? page.evaluate(ask, call) : ask(call)));
}
globalThis.client?.close();
await site?.close();
