import { Connection, type Dial } from "./connection.js";
import { Handshake, type Options, type Session } from "./core.js";
import { CirclegameError } from "./error.js";

/** One server: its connection, and a new one when that is of no more use. */
export class Upstream {
  readonly url: string;
  readonly #options: Options;
  readonly #dial: Dial;
  #latest: Connection | undefined;
  /** Every caller shares one try. */
  #opening: Promise<Connection> | undefined;
  #isClosed = false;

  constructor(url: string, options: Options, dial: Dial) {
    this.url = url;
    this.#options = options;
    this.#dial = dial;
  }

  /** The last session, whatever has become of it. */
  get session(): Session | undefined {
    return this.#latest?.session;
  }

  async connect(): Promise<Connection> {
    if (this.#isClosed) throw new CirclegameError("usage", "the client is closed");
    if (this.#latest?.isUsable) return this.#latest;
    this.#opening ??= this.#open().finally(() => {
      this.#opening = undefined;
    });
    return this.#opening;
  }

  close(): void {
    this.#isClosed = true;
    this.#latest?.retire();
  }

  async #open(): Promise<Connection> {
    this.#latest?.retire();
    const handshake = this.session?.reconnect() ?? new Handshake(this.#options);
    const limit = this.#options.retry(true).timeForConnection();
    this.#latest = await Connection.open(this.#socket(), handshake, limit);
    if (this.#isClosed) this.#latest.retire();
    return this.#latest;
  }

  #socket(): WebSocket {
    try {
      return this.#dial(this.url, this.#options.subprotocols());
    } catch (error) {
      throw new CirclegameError("usage", `cannot open a WebSocket: ${(error as Error).message}`);
    }
  }
}
