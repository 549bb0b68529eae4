import { BaseClient } from "./client.js";
import { load } from "./load.js";
import type { ClientOptions } from "./types.js";

export { CirclegameError, type ErrorKind } from "./error.js";
export type * from "./types.js";

export class Client extends BaseClient {
  constructor(options: ClientOptions) {
    super(options, {
      dial: (url, subprotocols) => new WebSocket(url, subprotocols),
      load: () => load((url) => url),
    });
  }
}
