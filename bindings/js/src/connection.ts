import { Failure, type Handshake, type Inquiry, type Reply, type Session } from "./core.js";
import { asFailure } from "./error.js";
import { LATE, within } from "./time.js";

/** Opens a WebSocket. */
export type Dial = (url: string, subprotocols: string[]) => WebSocket;

/** The queries in flight, beyond which a server would say "busy". */
const WINDOW = 1 << 18;

/** A page cannot ping, and a gateway drops an idle connection without a word. */
const LONGEST_IDLE = 50_000;

interface Waiter {
  readonly queries: number;
  readonly outcome: Promise<Reply | Failure>;
  readonly settle: (outcome: Reply | Failure) => void;
}

/** One WebSocket and its session. Many calls share it. */
export class Connection {
  readonly session: Session;
  readonly #socket: WebSocket;
  readonly #waiting = new Map<bigint, Waiter>();
  #inFlight = 0;
  #heardAt = Date.now();
  #isRetired = false;
  #ended: Failure | undefined;

  /** Attests the server at the other end of a new socket, or closes it. */
  static async open(socket: WebSocket, handshake: Handshake, limit: number): Promise<Connection> {
    socket.binaryType = "arraybuffer";
    const attest = async () => {
      await next(socket, "open", (why) => Failure.unreachable(why));
      const offer = await exchange(socket, handshake.message());
      const greeting = handshake.attest(offer, Date.now());
      const welcome = await exchange(socket, greeting.message());
      return new Connection(socket, greeting.finish(welcome, Date.now()));
    };
    try {
      const opened = await within(limit, attest());
      if (opened === LATE) throw Failure.timedOut();
      return opened;
    } catch (error) {
      hangUp(socket);
      throw error;
    }
  }

  private constructor(socket: WebSocket, session: Session) {
    this.session = session;
    this.#socket = socket;
    socket.onmessage = (event) => this.#receive(event);
    socket.onclose = socket.onerror = () => this.end(Failure.disconnected());
  }

  get isUsable(): boolean {
    const isStale = this.#waiting.size === 0 && Date.now() - this.#heardAt > LONGEST_IDLE;
    return !this.#ended && !isStale && this.session.isUsable(Date.now());
  }

  /** Undefined if the window has room for these queries. Otherwise it settles once it may have. */
  crowded(queries: number): Promise<unknown> | undefined {
    if (this.#inFlight + queries <= WINDOW) return undefined;
    return this.#waiting.values().next().value?.outcome;
  }

  /** Sends the inquiry's next request. The promise never rejects, since it is awaited only later. */
  send(inquiry: Inquiry, queries: number): Promise<Reply | Failure> {
    if (this.#ended) throw this.#ended;
    const sealed = inquiry.seal(this.session, Date.now());
    let settle: Waiter["settle"] = () => {};
    const outcome = new Promise<Reply | Failure>((resolve) => {
      settle = resolve;
    });
    this.#waiting.set(sealed.request, { queries, outcome, settle });
    this.#inFlight += queries;
    this.#socket.send(sealed.message as Uint8Array<ArrayBuffer>);
    sealed.free();
    return outcome;
  }

  /** Closes it once the requests in flight have their replies. */
  retire(): void {
    this.#isRetired = true;
    if (this.#waiting.size === 0) this.end(Failure.disconnected());
  }

  end(why: Failure): void {
    this.#ended ??= why;
    for (const waiter of this.#waiting.values()) waiter.settle(why);
    this.#waiting.clear();
    hangUp(this.#socket);
  }

  #receive(event: MessageEvent): void {
    this.#heardAt = Date.now();
    try {
      const reply = this.session.receive(bytesOf(event), Date.now());
      const waiter = this.#waiting.get(reply.request);
      this.#waiting.delete(reply.request);
      this.#inFlight -= waiter?.queries ?? 0;
      waiter?.settle(reply);
      if (this.#isRetired) this.retire();
    } catch (error) {
      this.end(asFailure(error));
    }
  }
}

async function exchange(socket: WebSocket, message: Uint8Array): Promise<Uint8Array> {
  if (socket.readyState !== socket.OPEN) throw Failure.disconnected();
  socket.send(message as Uint8Array<ArrayBuffer>);
  return bytesOf((await next(socket, "message", () => Failure.disconnected())) as MessageEvent);
}

function next(socket: WebSocket, event: "open" | "message", lost: (why: string) => Failure) {
  return new Promise<Event>((resolve, reject) => {
    socket[`on${event}`] = resolve;
    // A browser hides the cause, even an HTTP status.
    const hidden = "it is down or not ready, or it refused the token or the connection";
    socket.onclose = socket.onerror = (end: Event) =>
      reject(lost((end as ErrorEvent).message || hidden));
  });
}

function bytesOf(event: MessageEvent): Uint8Array {
  if (typeof event.data === "string") throw Failure.malformed();
  return new Uint8Array(event.data);
}

function hangUp(socket: WebSocket): void {
  socket.onopen = socket.onmessage = socket.onclose = null;
  // Node throws an error that has no listener.
  socket.onerror = () => {};
  socket.close();
}
