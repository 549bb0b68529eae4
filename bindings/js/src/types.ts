/** A client's options. Only `server` and `provider` have no default. */
export interface ClientOptions {
  /** A `ws://` or `wss://` URL, or one for each shard. */
  server: string | readonly string[];
  /** The contents of each `.pub` file whose key may sign the dictionary. */
  provider: string | readonly string[];
  /** The contents of each policy file, which lists trusted applications to accept. */
  policy?: string | readonly string[];
  /** The dictionary's name. The default is the name in the first key. */
  name?: string;
  /** Refuses a dictionary whose version is lower. */
  minVersion?: number;
  /** Refuses a dictionary that was built longer ago. */
  maxAgeMs?: number;
  /** Accepts a server that no hardware protects. Its host can read every query. */
  allowSimulated?: boolean;
  /** The server's bearer token. */
  token?: string;
  /** The deadline of each call, with all its retries. The default is 30 seconds. */
  timeoutMs?: number;
  /** A limit for connecting alone. `timeoutMs` then counts only the rest. */
  connectTimeoutMs?: number;
}

/** How items are read. */
export interface QueryOptions {
  /** The default is told by each item's form, and by the dictionary's kinds. */
  kind?: Kind;
  /** A country whose national phone numbers are read, such as `"GB"`. */
  region?: string;
}

export type Hash = "md5" | "sha1" | "sha256" | "ntlm";
export type Kind = Hash | "domain" | "url" | "ip" | "email" | "phone" | "text";

/** The outcome for one item. */
export interface Answer {
  /** True for every item on the list, and for others only at the false-positive rate. */
  readonly listed: boolean;
  /** A hit's count, its text, or its bytes in hex. A text is a stranger's, so it is no HTML. */
  readonly value: number | string | null;
  /** For a file or a password that is listed, the form of it that hit. */
  readonly kind: Kind | null;
  /** The version of the dictionary that answered. */
  readonly version: number;
}

/** What the client has verified about one server. */
export interface Verified {
  readonly server: string;
  /** The evidence that the policy accepted. */
  readonly evidence: "sgx" | "tdx" | "trustzone" | "simulated";
  /** Whether hardware keeps the queries from the host. */
  readonly hardware: boolean;
  readonly engine: string;
  readonly dictionary: Dictionary;
}

/** What a dictionary's signed header says. */
export interface Dictionary {
  readonly name: string;
  readonly version: number;
  readonly builtAt: Date;
  readonly expiresAt: Date | null;
  readonly entries: number;
  /** The kinds of item that it can answer for. */
  readonly kinds: readonly (Kind | "network")[];
  /** An item that is not listed reads as listed at most once in 2 ** fprBits times. */
  readonly fprBits: number;
  /** The provider's Ed25519 key, in hex. */
  readonly signingKey: string;
}
