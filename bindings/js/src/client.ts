import type { Connection, Dial } from "./connection.js";
import { FileHasher, Inquiry, Options, type Retry, ShardSet } from "./core.js";
import { drive } from "./driver.js";
import { asFailure, CirclegameError, translated } from "./error.js";
import { LATE, sleep, stopwatch, within } from "./time.js";
import type { Answer, ClientOptions, QueryOptions, Verified } from "./types.js";
import { Upstream } from "./upstream.js";

const PIECE = 4 << 20;

/** What differs between a browser and Node. */
export interface Platform {
  readonly dial: Dial;
  /** Loads the WebAssembly module. */
  readonly load: () => Promise<unknown>;
}

interface Started {
  readonly options: Options;
  readonly upstreams: readonly Upstream[];
}

/**
 * Asks a server, which it has attested itself. Make one, and keep it.
 *
 * It connects at the first call, and again when it must. Any number of calls can be under way at
 * once. Every failure rejects with a `CirclegameError`.
 */
export class BaseClient {
  readonly #options: ClientOptions;
  readonly #platform: Platform;
  #started: Started | undefined;
  #isClosed = false;

  protected constructor(options: ClientOptions, platform: Platform) {
    this.#options = { ...options };
    this.#platform = platform;
  }

  /** Asks about a hash, a name, a URL, an address, a phone number or a text. */
  async query(item: string, how: QueryOptions = {}): Promise<Answer> {
    return only(await this.queryEach([item], how));
  }

  /** Asks about many items at once. It rejects if any of them cannot be asked about. */
  async queryMany(items: readonly string[], how: QueryOptions = {}): Promise<Answer[]> {
    return (await this.queryEach(items, how)).map((outcome, index) => {
      if (!(outcome instanceof CirclegameError)) return outcome;
      throw new CirclegameError("item", `the item at index ${index}: ${outcome.message}`);
    });
  }

  /** Like `queryMany`, but such an item gets its error in place of an answer. */
  async queryEach(
    items: readonly string[],
    how: QueryOptions = {},
  ): Promise<(Answer | CirclegameError)[]> {
    if (!Array.isArray(items)) throw new CirclegameError("usage", "give an array of items");
    const texts = Array.from(items, text);
    const [kind, region] = [how.kind, how.region].map((it) => (it === undefined ? it : text(it)));
    return this.#ask((retry, upstreams) =>
      Inquiry.lookUp(retry, texts, kind, region, upstreams[0]?.session?.dictionary()),
    );
  }

  /** Asks about a password, exactly as it is. Its value is often a breach count. */
  async password(password: string): Promise<Answer> {
    return only(await this.#ask((retry) => Inquiry.password(retry, text(password))));
  }

  /** Asks about a file, by its hashes. It opens no archive. */
  async file(contents: Blob | ArrayBuffer | ArrayBufferView): Promise<Answer> {
    // At once, since the caller may reuse its buffer.
    const blob = snapshot(contents);
    return only(await this.#ask(async (retry) => Inquiry.file(retry, await hash(blob))));
  }

  /**
   * Connects now if need be, and returns what has been verified about each server. It fails at once
   * if one cannot be reached. A server can time what follows, such as the hashing of a file.
   */
  connect(): Promise<Verified[]> {
    return translated(async () => {
      const { options, upstreams } = await this.#start();
      const connections = await Promise.all(upstreams.map((to) => reach(to, options.retry(false))));
      const shards = new ShardSet();
      for (const { session } of connections) shards.add(session.dictionary());
      shards.check();
      return connections.map(({ session }, index) => ({
        server: upstreams[index]?.url,
        ...JSON.parse(session.describe(), (key, value) =>
          key.endsWith("At") && value !== null ? new Date(value * 1000) : value,
        ),
      }));
    });
  }

  /** Closes the connections, which keep Node running. Calls that are under way may fail. */
  close(): void {
    this.#isClosed = true;
    for (const upstream of this.#started?.upstreams ?? []) upstream.close();
  }

  #ask(
    begin: (retry: Retry, upstreams: readonly Upstream[]) => Inquiry | Promise<Inquiry>,
  ): Promise<(Answer | CirclegameError)[]> {
    return translated(async () => {
      const { options, upstreams } = await this.#start();
      const retry = options.retry(upstreams.every((to) => to.session));
      const json = await drive(await begin(retry, upstreams), upstreams);
      return (JSON.parse(json) as (Answer | { error: string })[]).map((outcome) =>
        "error" in outcome ? new CirclegameError("item", outcome.error) : outcome,
      );
    });
  }

  async #start(): Promise<Started> {
    await this.#platform.load();
    if (this.#isClosed) throw new CirclegameError("usage", "the client is closed");
    this.#started ??= start(this.#options, this.#platform.dial);
    return this.#started;
  }
}

/** The core refuses an option that it does not know, so the rest go to it as they are. */
function start(given: ClientOptions, dial: Dial): Started {
  const { server, provider, policy, maxAgeMs, timeoutMs, connectTimeoutMs, ...rest } = given;
  const each = (some: string | readonly string[] | undefined) => [some ?? []].flat();
  // JSON has null for what is not finite, and null would turn the option off.
  const seconds = (milliseconds: number | undefined) =>
    milliseconds === undefined ? null : Number.isFinite(milliseconds) ? milliseconds / 1000 : 0;
  if (!Number.isSafeInteger(rest.minVersion ?? 0)) {
    throw new CirclegameError("usage", "minVersion is a whole number below 2 ** 53");
  }
  const servers = each(server);
  const settings = {
    servers,
    providers: each(provider),
    policies: each(policy),
    max_age: seconds(maxAgeMs),
    timeout: seconds(timeoutMs),
    connect_timeout: seconds(connectTimeoutMs),
  };
  const unknown = Object.keys(rest).find((key) => key in settings);
  if (unknown) throw new CirclegameError("usage", `there is no option ${unknown}`);
  const options = new Options(JSON.stringify({ ...rest, ...settings }));
  if (!servers.every((url) => /^wss?:\/\/[^@/]+(\/|$)/.test(url))) {
    throw new CirclegameError(
      "usage",
      "a server's URL looks like ws://HOST:PORT or wss://HOST/PATH",
    );
  }
  return { options, upstreams: servers.map((url) => new Upstream(url, options, dial)) };
}

/** Repeats a try at connecting, for as long as the core allows. */
async function reach(upstream: Upstream, retry: Retry): Promise<Connection> {
  const elapsed = stopwatch();
  for (;;) {
    // After a time-out, it is this that throws.
    const left = retry.timeLeft(elapsed());
    try {
      const connection = await within(left, upstream.connect());
      if (connection !== LATE) return connection;
    } catch (error) {
      await sleep(retry.pauseAfter(asFailure(error), elapsed()));
    }
  }
}

function snapshot(contents: Blob | ArrayBuffer | ArrayBufferView): Blob {
  if (contents instanceof Blob) return contents;
  // A Blob would take a path as text, and hash that.
  if (contents instanceof ArrayBuffer || ArrayBuffer.isView(contents)) {
    return new Blob([contents as BlobPart]);
  }
  throw new CirclegameError("usage", "a file is a Blob, an ArrayBuffer or a view of one");
}

async function hash(blob: Blob): Promise<FileHasher> {
  const hasher = new FileHasher();
  try {
    // In pieces, since the module's memory never shrinks.
    for (let start = 0; start === 0 || start < blob.size; start += PIECE) {
      hasher.update(new Uint8Array(await blob.slice(start, start + PIECE).arrayBuffer()));
    }
  } catch (error) {
    throw new CirclegameError("item", `cannot read the file: ${(error as Error).name}`);
  }
  return hasher;
}

function text(item: unknown): string {
  if (typeof item !== "string") throw new CirclegameError("usage", "an item is a string");
  return item;
}

function only([outcome]: (Answer | CirclegameError)[]): Answer {
  if (outcome instanceof CirclegameError) throw outcome;
  return outcome as Answer;
}
