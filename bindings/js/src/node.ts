import { readFile } from "node:fs/promises";
import NodeSocket from "ws";
import { BaseClient } from "./client.js";
import { Options } from "./core.js";
import { load } from "./load.js";
import type { ClientOptions } from "./types.js";

export { CirclegameError, type ErrorKind } from "./error.js";
export type * from "./types.js";

export class Client extends BaseClient {
  constructor(options: ClientOptions) {
    super(options, { dial, load: () => load((url) => readFile(url)) });
  }
}

/** Node 20 has no WebSocket, and later ones put no limit on a message. */
function dial(url: string, subprotocols: string[]): WebSocket {
  const limits = { maxPayload: Options.longestMessage(), perMessageDeflate: false };
  return new NodeSocket(url, subprotocols, limits) as unknown as WebSocket;
}
