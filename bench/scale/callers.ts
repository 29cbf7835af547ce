import type { Broker } from '../systems/cluster.ts';
import { converse } from '../wire/kafka-consumers.ts';

type Call = ReturnType<typeof converse>;

/** Gives the caller's own connection to that broker. */
export type Dial = (broker: Broker) => Call;

const CALLERS = 64;

/** Shares the items out among callers that each have one request under way. */
export async function withCallers<Item>(
  items: readonly Item[],
  work: (item: Item, dial: Dial) => Promise<unknown>,
): Promise<void> {
  const queue = items.values();
  const caller = async () => {
    const hangUp = new AbortController();
    const calls = new Map<Broker, Call>();
    const dial: Dial = (broker) => {
      if (!calls.has(broker)) calls.set(broker, converse(broker, hangUp.signal));
      return calls.get(broker)!;
    };
    try {
      for (const item of queue) await work(item, dial);
    } finally {
      hangUp.abort();
    }
  };
  await Promise.all(Array.from({ length: CALLERS }, caller));
}
