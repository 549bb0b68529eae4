// Real servers, and Chromium on a page from loopback. CIRCLEGAME names the command. These files run
// in a folder where the package has been installed.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { delimiter, extname, join } from "node:path";
import { chromium } from "playwright-core";

/** Builds a dictionary of one list, and serves it. */
export async function serve(list, flags = "") {
  const cwd = mkdtempSync(join(tmpdir(), "circlegame-"));
  writeFileSync(join(cwd, "list.csv"), list);
  for (const words of ["keygen k", `build list.csv --key k.key --output k.cgd ${flags}`]) {
    execFileSync(process.env.CIRCLEGAME, ["--quiet", ...words.trim().split(" ")], { cwd });
  }
  const child = spawn(process.env.CIRCLEGAME, ["serve", "k.cgd", "--listen", "127.0.0.1:0"], {
    cwd,
  });
  const [server] = await once(child.stderr, "data").then(([log]) => /ws:\S+/.exec(log));
  const provider = readFileSync(join(cwd, "k.pub"), "utf8");
  const ended = once(child, "exit");
  const stop = async () => {
    child.kill("SIGKILL");
    await ended;
    rmSync(cwd, { recursive: true, force: true });
  };
  return { options: { server, provider, allowSimulated: true }, stop };
}

/** A browser, and a site that has the installed package under /dist and the example under /example. */
export async function browse() {
  const types = { ".html": "text/html", ".js": "text/javascript", ".css": "text/css" };
  const site = createServer((request, response) => {
    const path = new URL(request.url, "http://site").pathname;
    const root = path.startsWith("/dist/") ? "../node_modules/circlegame" : "..";
    try {
      const contents = readFileSync(new URL(root + path, import.meta.url));
      response.setHeader("Content-Type", types[extname(path)] ?? "application/wasm");
      response.end(contents);
    } catch {
      response.writeHead(404).end();
    }
  }).listen(0, "127.0.0.1");
  await once(site, "listening");
  const PATH = process.env.PATH.split(delimiter);
  const browser = await chromium.launch({
    executablePath: PATH.map((folder) => join(folder, "chromium")).find(existsSync),
    args: ["--disable-gpu", "--disable-quic"],
  });
  const close = () => browser.close().then(() => site.close());
  return { browser, url: `http://127.0.0.1:${site.address().port}/example/index.html`, close };
}
