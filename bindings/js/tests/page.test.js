// With SCREENSHOTS set to a folder, it saves a picture of each state there.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { after, test } from "node:test";
import { browse, serve } from "./support.js";

const hash = (kind, text) => createHash(kind).update(text).digest("hex");
const MARKUP = "<img src=x>";
const passwords = await serve(`sha1,count\n${hash("sha1", "hunter2")},17043\n`, "--value count");
const files = await serve(`sha256,family\n${hash("sha256", "bad")},${MARKUP}\n`, "--value family");
const site = await browse();
after(() => Promise.all([passwords.stop(), files.stop(), site.close()]));

async function open(settings, width = 1280) {
  const page = await site.browser.newPage({ viewport: { width, height: 800 }, locale: "en-GB" });
  if (settings) await page.route("**/settings.json", (route) => route.fulfill({ json: settings }));
  await page.goto(site.url);
  return page;
}

async function picture(page, name) {
  const folder = process.env.SCREENSHOTS;
  if (folder) await page.screenshot({ path: `${folder}/${name}.png`, fullPage: true });
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
}

const shown = (page, selector, state) => page.textContent(`${selector}[data-state=${state}]`);

async function submit(page, password, state) {
  await page.getByLabel("Password").fill(password);
  await page.getByRole("button", { name: "Check" }).click();
  return shown(page, "#password .result", state);
}

for (const [device, width] of Object.entries({ phone: 360, desktop: 1280 })) {
  test(`on a ${device} it checks passwords and files, and says what it verified`, async () => {
    const page = await open({ password: passwords.options, file: files.options }, width);
    assert.match(await shown(page, "#password .verified p", "error"), /No hardware protects/);
    const key = passwords.options.provider.split(" ")[2];
    assert.ok((await page.textContent("#password dl")).includes(key));

    assert.match(await submit(page, "unheard of", "clear"), /not on the list/);
    await page.getByLabel("Password").fill("hunter");
    assert.equal(await page.textContent("#password .result"), "");
    assert.match(await submit(page, "hunter2", "listed"), /seen 17,043 times/);

    const good = { name: "good.bin", mimeType: "text/plain", buffer: Buffer.from("good") };
    await page.setInputFiles("#file input", good);
    assert.match(await shown(page, "#file .result", "clear"), /^good.bin is not/);
    const dataTransfer = await page.evaluateHandle(() => {
      const dropped = new DataTransfer();
      dropped.items.add(new File(["bad"], "<b>invoice.exe"));
      return dropped;
    });
    await page.dispatchEvent(".drop", "drop", { dataTransfer });
    const told = await shown(page, "#file .result", "listed");
    assert.equal(told, `<b>invoice.exe is on the list: ${MARKUP}`);
    await picture(page, device);
  });
}

test("an untrusted server, another key and another list are each an error", async () => {
  for (const [password, cause] of [
    [{ ...passwords.options, allowSimulated: false }, /only simulated/],
    [{ ...passwords.options, provider: files.options.provider }, /another provider/],
    [files.options, /lists no passwords/],
  ]) {
    const page = await open({ password }, 360);
    assert.match(await submit(page, "unheard of", "error"), cause);
    assert.ok(await page.isHidden("#file"));
  }
});

test("a server that dies is an error, and no longer shows as verified", async () => {
  const doomed = await serve(`sha1\n${hash("sha1", "hunter2")}\n`);
  const untrusted = { ...files.options, allowSimulated: false };
  const page = await open({
    password: { ...doomed.options, connectTimeoutMs: 2000 },
    file: untrusted,
  });
  await submit(page, "unheard of", "clear").finally(doomed.stop);
  assert.match(await submit(page, "hunter2", "error"), /^Not checked: cannot connect/);
  await page.waitForSelector("#password dl", { state: "detached" });
  await picture(page, "failures");
});

test("missing settings and a missing module are named", async () => {
  assert.match(await shown(await open(), "#problem", "error"), /settings.json: HTTP 404/);
  const page = await open({ password: passwords.options });
  await page.route("**/*.wasm", (route) => route.abort());
  await page.reload();
  assert.match(await submit(page, "hunter2", "error"), /cannot load/);
  await page.unroute("**/*.wasm");
  await submit(page, "hunter2", "listed");
});
