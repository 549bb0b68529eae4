import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { after, test } from "node:test";
import { CirclegameError, Client } from "circlegame";
import { WebSocketServer } from "ws";
import { serve } from "./support.js";

const LARGE = Buffer.alloc(9 << 20, "large");
const sha1 = (bytes) => createHash("sha1").update(bytes).digest("hex");
const [HIT, MISS] = [sha1("hunter2"), "0".repeat(40)];
const list = `sha1,phone,count\n${HIT},+442079460123,42\n${sha1(LARGE)},+442079460124,1\n`;
const { options, stop } = await serve(
  list,
  "--column sha1 --column phone --value count --purpose any",
);
const client = new Client(options);
after(() => {
  client.close();
  return stop();
});

const failure = (kind, message) => ({ name: "CirclegameError", kind, message });

test("an answer has its details, and the client says what it verified", async () => {
  const [{ evidence, hardware, dictionary }] = await client.connect();
  assert.deepEqual([evidence, hardware, dictionary.kinds], ["simulated", false, ["sha1", "phone"]]);
  assert.ok(dictionary.builtAt <= new Date() && new Date() < dictionary.expiresAt);
  const { version } = dictionary;
  assert.deepEqual(await client.password("hunter2"), {
    listed: true,
    value: 42,
    kind: "sha1",
    version,
  });
  assert.deepEqual(await client.query(MISS), { listed: false, value: null, kind: null, version });
  assert.ok((await client.query("020 7946 0123", { region: "GB" })).listed);
  const reused = Buffer.from("hunter2");
  const asked = client.file(reused);
  reused.fill(0);
  assert.ok((await asked).listed);
  for (const form of [LARGE, new Blob([LARGE]), new TextEncoder().encode("hunter2").buffer]) {
    assert.ok((await client.file(form)).listed);
  }
});

test("large batches and lone calls share the connection, and keep their order", async () => {
  const items = Array.from({ length: 150_000 }, (_, n) => (n % 7 ? MISS : HIT));
  const lone = Promise.all(items.slice(0, 500).map((item) => client.query(item)));
  const all = await Promise.all([client.queryMany(items), client.queryMany(items), lone]);
  assert.deepEqual(
    all.map((answers) => answers.length),
    [150_000, 150_000, 500],
  );
  assert.ok(all.every((answers) => answers.every(({ listed }, n) => listed === (n % 7 === 0))));
});

test("a bad item is an error that cannot be read as clear", async () => {
  const [hit, bad] = await client.queryEach([HIT, "secret"]);
  assert.ok(hit.listed && bad instanceof CirclegameError && !bad.message.includes("secret"));
  assert.throws(() => bad.listed, CirclegameError);
  await assert.rejects(client.queryMany([HIT, "a.example"]), failure("item", /index 1.*no domain/));
  for (const call of [
    () => client.query(undefined),
    () => client.queryMany(HIT),
    () => client.query(HIT, { kind: "sha" }),
    () => client.password(12),
    () => client.file("a/path"),
  ]) {
    await assert.rejects(call, failure("usage", /./));
  }
});

test("a wrong option names its cause", async () => {
  for (const [change, kind, cause] of [
    [{ server: "http://127.0.0.1:1" }, "usage", /ws:/],
    [{ provider: "k.pub" }, "usage", /not a circlegame key/],
    [{ maxAge: 5 }, "usage", /maxAge/],
    [{ timeout: 5 }, "usage", /timeout/],
    [{ maxAgeMs: Number.NaN }, "usage", /age/],
    [{ allowSimulated: "false" }, "usage", /allowSimulated/],
    [{ server: "ws://me:x@127.0.0.1:1" }, "usage", /ws:/],
    [{ minVersion: Number.POSITIVE_INFINITY }, "usage", /minVersion/],
    [{ token: 271828 }, "usage", /token$/],
    [{ token: "a b" }, "usage", /token/],
    [{ allowSimulated: false }, "untrusted", /simulated/],
    [{ minVersion: 2 ** 52 }, "untrusted", /too old/],
  ]) {
    await assert.rejects(new Client({ ...options, ...change }).query(HIT), failure(kind, cause));
  }
  const closed = new Client(options);
  closed.close();
  await assert.rejects(closed.query(HIT), failure("usage", /closed/));
});

test("a server that is silent or talks nonsense gives an error", async () => {
  for (const [reply, kind] of [
    [undefined, "unavailable"],
    ["text", "untrusted"],
    [Buffer.alloc(99, 7), "untrusted"],
    [Buffer.alloc(8 << 20), "unavailable"],
  ]) {
    const mock = new WebSocketServer({ host: "127.0.0.1", port: 0 });
    mock.on("connection", (socket) => socket.on("message", () => reply && socket.send(reply)));
    await once(mock, "listening");
    const server = `ws://127.0.0.1:${mock.address().port}`;
    const asking = new Client({
      ...options,
      server,
      timeoutMs: reply && kind === "untrusted" ? 9000 : 300,
    });
    await assert.rejects(asking.query(HIT), failure(kind, /./));
    await assert.rejects(asking.connect(), failure(kind, /./));
    for (const socket of mock.clients) socket.terminate();
    mock.close();
  }
});
