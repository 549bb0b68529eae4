import type { Connection } from "./connection.js";
import { Failure, type Inquiry, type Reply } from "./core.js";
import { asFailure } from "./error.js";
import { LATE, sleep, stopwatch, within } from "./time.js";
import type { Upstream } from "./upstream.js";

type Action =
  | { do: "connect" }
  | { do: "send"; shard: number; queries: number }
  | { do: "receive"; shard: number }
  | { do: "sleep"; pause: number };

/** A shard's connection for one try, and the replies that it owes, oldest first. */
interface Shard {
  readonly connection: Connection;
  readonly owed: Promise<Reply | Failure>[];
}

/** Does an inquiry's actions, and returns its outcomes in JSON. The rules are all in the inquiry. */
export async function drive(inquiry: Inquiry, upstreams: readonly Upstream[]): Promise<string> {
  const elapsed = stopwatch();
  const inTime = async <T>(work: Promise<T>): Promise<T> => {
    const outcome = await within(inquiry.timeLeft(elapsed()), work);
    if (outcome === LATE) throw LATE;
    return outcome;
  };
  let shards: Shard[] = [];

  const act = async (action: Action): Promise<void> => {
    if (action.do === "sleep") return inTime(sleep(action.pause));
    if (action.do === "connect") {
      shards = [];
      for (const tried of await inTime(Promise.allSettled(upstreams.map((to) => to.connect())))) {
        if (tried.status === "rejected") {
          inquiry.fail(asFailure(tried.reason));
        } else {
          inquiry.addShard(tried.value.session);
          shards.push({ connection: tried.value, owed: [] });
        }
      }
      return;
    }
    const { connection, owed } = shards[action.shard] as Shard;
    if (action.do === "send") {
      const crowded = () => connection.crowded(action.queries);
      for (let wait = crowded(); wait; wait = crowded()) await inTime(wait);
      owed.push(connection.send(inquiry, action.queries));
      return;
    }
    const reply = await within(inquiry.timeLeft(elapsed()), owed.shift() as Shard["owed"][0]);
    if (reply === LATE) connection.end(Failure.timedOut());
    if (reply === LATE || reply instanceof Failure) throw reply;
    inquiry.receive(reply);
  };

  for (let next = inquiry.next(elapsed()); next; next = inquiry.next(elapsed())) {
    try {
      await act(JSON.parse(next));
    } catch (error) {
      // At the deadline, the inquiry has the failure to report.
      if (error === LATE) break;
      inquiry.fail(asFailure(error));
    }
  }
  return inquiry.finish();
}
