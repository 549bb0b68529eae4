/// <reference lib="esnext.disposable" />
/* tslint:disable */
/* eslint-disable */

/**
 * A dictionary's header.
 */
export class Dictionary {
    private constructor();
    free(): void;
    [Symbol.dispose](): void;
}

/**
 * What every function here throws.
 */
export class Failure {
    private constructor();
    free(): void;
    [Symbol.dispose](): void;
    /**
     * A socket closed.
     */
    static disconnected(): Failure;
    /**
     * A message is text, or is not the one that was due.
     */
    static malformed(): Failure;
    /**
     * A wait ran out.
     */
    static timedOut(): Failure;
    /**
     * A socket did not open.
     */
    static unreachable(why: string): Failure;
    /**
     * Whose fault it is.
     */
    readonly kind: 'unavailable' | 'untrusted' | 'item' | 'usage';
    /**
     * The error and its causes.
     */
    readonly message: string;
}

/**
 * Hashes a file.
 */
export class FileHasher {
    free(): void;
    [Symbol.dispose](): void;
    /**
     * With nothing hashed yet.
     */
    constructor();
    /**
     * Takes the next bytes.
     */
    update(bytes: Uint8Array | number[]): void;
}

/**
 * The second message, and what reads its reply.
 */
export class Greeting {
    private constructor();
    free(): void;
    [Symbol.dispose](): void;
    /**
     * Judges the dictionary and the engine.
     */
    finish(reply: Uint8Array | number[], now: number): Session;
    /**
     * What to send.
     */
    message(): Uint8Array;
}

/**
 * The first message, and what reads its reply.
 */
export class Handshake {
    free(): void;
    [Symbol.dispose](): void;
    /**
     * Judges the server's evidence.
     */
    attest(reply: Uint8Array | number[], now: number): Greeting;
    /**
     * What to send.
     */
    message(): Uint8Array;
    /**
     * For the first session with a server.
     */
    constructor(options: Options);
}

/**
 * One call. Do each action that `next` gives, and then call `finish`.
 */
export class Inquiry {
    private constructor();
    free(): void;
    [Symbol.dispose](): void;
    /**
     * Takes each shard's session, in order.
     */
    addShard(session: Session): void;
    /**
     * Reports why the last action could not be done.
     */
    fail(failure: Failure): void;
    /**
     * Asks about a file.
     */
    static file(retry: Retry, hasher: FileHasher): Inquiry;
    /**
     * A list in JSON, with an answer or an `error` for each item.
     */
    finish(): string;
    /**
     * Asks about items as people write them. `likely` is the dictionary that was last seen.
     */
    static lookUp(retry: Retry, texts: string[], kind?: string | null, region?: string | null, likely?: Dictionary | null): Inquiry;
    /**
     * The next action in JSON, until it is time to finish.
     */
    next(elapsed: number): string | undefined;
    /**
     * Asks about a password.
     */
    static password(retry: Retry, password: string): Inquiry;
    /**
     * Takes a reply.
     */
    receive(reply: Reply): void;
    /**
     * Seals the next request.
     */
    seal(session: Session, now: number): SealedRequest;
    /**
     * How long that action may take.
     */
    timeLeft(elapsed: number): number;
}

/**
 * A client's checked options.
 */
export class Options {
    free(): void;
    [Symbol.dispose](): void;
    /**
     * The most bytes in a message from a server.
     */
    static longestMessage(): number;
    /**
     * From JSON.
     */
    constructor(json: string);
    /**
     * The rules for one call's tries, by whether the client has ever reached all its servers.
     */
    retry(has_connected: boolean): Retry;
    /**
     * What each WebSocket offers, which is how a token travels.
     */
    subprotocols(): string[];
}

/**
 * The outcome of one request to one server.
 */
export class Reply {
    private constructor();
    free(): void;
    [Symbol.dispose](): void;
    /**
     * The request that it answers.
     */
    readonly request: bigint;
}

/**
 * The tries of one first connection.
 */
export class Retry {
    private constructor();
    free(): void;
    [Symbol.dispose](): void;
    /**
     * How long to sleep before the next try. It throws if there is to be none.
     */
    pauseAfter(failure: Failure, elapsed: number): number;
    /**
     * How long one try at connecting may take.
     */
    timeForConnection(): number;
    /**
     * The time until the deadline. Once it has passed, this throws the last try's failure.
     */
    timeLeft(elapsed: number): number;
}

/**
 * A sealed request.
 */
export class SealedRequest {
    private constructor();
    free(): void;
    [Symbol.dispose](): void;
    /**
     * What to send.
     */
    get message(): Uint8Array;
    /**
     * What to send.
     */
    set message(value: Uint8Array | number[]);
    /**
     * The id that its reply will have.
     */
    request: bigint;
}

/**
 * An attested channel.
 */
export class Session {
    private constructor();
    free(): void;
    [Symbol.dispose](): void;
    /**
     * What has been verified, in JSON.
     */
    describe(): string;
    /**
     * The dictionary that queries go to.
     */
    dictionary(): Dictionary;
    /**
     * Whether new requests belong on it.
     */
    isUsable(now: number): boolean;
    /**
     * Takes a message from the server.
     */
    receive(message: Uint8Array | number[], now: number): Reply;
    /**
     * For the session that replaces it, which accepts no older version.
     */
    reconnect(): Handshake;
}

/**
 * The dictionaries of a client's servers.
 */
export class ShardSet {
    free(): void;
    [Symbol.dispose](): void;
    /**
     * Adds one server's.
     */
    add(dictionary: Dictionary): void;
    /**
     * Throws unless they hold one whole list, or will once an update has rolled out.
     */
    check(): void;
    /**
     * An empty one.
     */
    constructor();
}

export type InitInput = RequestInfo | URL | Response | BufferSource | WebAssembly.Module;

export interface InitOutput {
    readonly memory: WebAssembly.Memory;
    readonly __wbg_dictionary_free: (a: number, b: number) => void;
    readonly __wbg_failure_free: (a: number, b: number) => void;
    readonly __wbg_filehasher_free: (a: number, b: number) => void;
    readonly __wbg_get_sealedrequest_message: (a: number) => [number, number];
    readonly __wbg_get_sealedrequest_request: (a: number) => bigint;
    readonly __wbg_greeting_free: (a: number, b: number) => void;
    readonly __wbg_handshake_free: (a: number, b: number) => void;
    readonly __wbg_inquiry_free: (a: number, b: number) => void;
    readonly __wbg_options_free: (a: number, b: number) => void;
    readonly __wbg_reply_free: (a: number, b: number) => void;
    readonly __wbg_retry_free: (a: number, b: number) => void;
    readonly __wbg_sealedrequest_free: (a: number, b: number) => void;
    readonly __wbg_session_free: (a: number, b: number) => void;
    readonly __wbg_set_sealedrequest_message: (a: number, b: number, c: number) => void;
    readonly __wbg_set_sealedrequest_request: (a: number, b: bigint) => void;
    readonly __wbg_shardset_free: (a: number, b: number) => void;
    readonly failure_disconnected: () => number;
    readonly failure_kind: (a: number) => [number, number];
    readonly failure_malformed: () => number;
    readonly failure_message: (a: number) => [number, number];
    readonly failure_timedOut: () => number;
    readonly failure_unreachable: (a: number, b: number) => number;
    readonly filehasher_new: () => number;
    readonly filehasher_update: (a: number, b: number, c: number) => void;
    readonly greeting_finish: (a: number, b: number, c: number, d: number) => [number, number, number];
    readonly greeting_message: (a: number) => [number, number];
    readonly handshake_attest: (a: number, b: number, c: number, d: number) => [number, number, number];
    readonly handshake_message: (a: number) => [number, number];
    readonly handshake_new: (a: number) => number;
    readonly inquiry_addShard: (a: number, b: number) => void;
    readonly inquiry_fail: (a: number, b: number) => void;
    readonly inquiry_file: (a: number, b: number) => number;
    readonly inquiry_finish: (a: number) => [number, number, number, number];
    readonly inquiry_lookUp: (a: number, b: number, c: number, d: number, e: number, f: number, g: number, h: number) => [number, number, number];
    readonly inquiry_next: (a: number, b: number) => [number, number];
    readonly inquiry_password: (a: number, b: number, c: number) => number;
    readonly inquiry_receive: (a: number, b: number) => void;
    readonly inquiry_seal: (a: number, b: number, c: number) => [number, number, number];
    readonly inquiry_timeLeft: (a: number, b: number) => number;
    readonly options_longestMessage: () => number;
    readonly options_new: (a: number, b: number) => [number, number, number];
    readonly options_retry: (a: number, b: number) => [number, number, number];
    readonly options_subprotocols: (a: number) => [number, number];
    readonly reply_request: (a: number) => bigint;
    readonly retry_pauseAfter: (a: number, b: number, c: number) => [number, number, number];
    readonly retry_timeForConnection: (a: number) => number;
    readonly retry_timeLeft: (a: number, b: number) => [number, number, number];
    readonly session_describe: (a: number) => [number, number];
    readonly session_dictionary: (a: number) => number;
    readonly session_isUsable: (a: number, b: number) => number;
    readonly session_receive: (a: number, b: number, c: number, d: number) => [number, number, number];
    readonly session_reconnect: (a: number) => number;
    readonly shardset_add: (a: number, b: number) => void;
    readonly shardset_check: (a: number) => [number, number];
    readonly shardset_new: () => number;
    readonly ring_core_0_17_14__bn_mul_mont: (a: number, b: number, c: number, d: number, e: number, f: number) => void;
    readonly __wbindgen_malloc: (a: number, b: number) => number;
    readonly __wbindgen_realloc: (a: number, b: number, c: number, d: number) => number;
    readonly __wbindgen_free: (a: number, b: number, c: number) => void;
    readonly __wbindgen_exn_store: (a: number) => void;
    readonly __externref_table_alloc: () => number;
    readonly __wbindgen_externrefs: WebAssembly.Table;
    readonly __externref_table_dealloc: (a: number) => void;
    readonly __externref_drop_slice: (a: number, b: number) => void;
    readonly __wbindgen_start: () => void;
}

export type SyncInitInput = BufferSource | WebAssembly.Module;

/**
 * Instantiates the given `module`, which can either be bytes or
 * a precompiled `WebAssembly.Module`.
 *
 * @param {{ module: SyncInitInput }} module - Passing `SyncInitInput` directly is deprecated.
 *
 * @returns {InitOutput}
 */
export function initSync(module: { module: SyncInitInput } | SyncInitInput): InitOutput;

/**
 * If `module_or_path` is {RequestInfo} or {URL}, makes a request and
 * for everything else, calls `WebAssembly.instantiate` directly.
 *
 * @param {{ module_or_path: InitInput | Promise<InitInput> }} module_or_path - Passing `InitInput` directly is deprecated.
 *
 * @returns {Promise<InitOutput>}
 */
export default function __wbg_init (module_or_path: { module_or_path: InitInput | Promise<InitInput> } | InitInput | Promise<InitInput>): Promise<InitOutput>;
