import { History, type Operation, type SeenRecord } from '../../src/verify/history.ts';
import type { SeededRandom } from '../../src/verify/simulator/seeded-random.ts';

const [LOGS, CLIENTS] = [4, 16];

/** A valid history of appends, reads and end offsets, with gaps, unknown outcomes and final reads. */
export function logHistory(random: SeededRandom, count: number): Operation[] {
  let nowMs = 0;
  const history = new History(() => nowMs);
  const logs = Array.from({ length: LOGS }, (_, index) => ({
    log: `events/${index}`,
    records: [] as SeenRecord[],
    end: 0,
    delivered: 0,
  }));

  /** Gives what completes it. */
  function invoke(client: string): () => void {
    const state = random.pick(logs);
    const { log, records } = state;
    const choice = random.fraction();
    if (choice < 0.1) {
      const asking = history.invoke(client, { type: 'end-offset', log });
      return () => history.succeed(asking, { offset: state.end });
    }
    if (choice < 0.3) {
      const stretch = records.slice(state.delivered);
      const from = (records[state.delivered - 1]?.[0] ?? -1) + 1;
      state.delivered = records.length;
      const read = history.invoke(client, { type: 'read', log, from });
      return () => history.succeed(read, { records: stretch });
    }
    const value = `${client}:${history.position}`;
    const append = history.invoke(client, { type: 'append', log, values: [value], acks: 'all' });
    return () => {
      const isUnknown = random.chance(0.01);
      const offset = state.end + Number(random.chance(0.05));
      if (!isUnknown || random.chance(0.5)) {
        records.push([offset, value]);
        state.end = offset + 1;
      }
      if (isUnknown) history.fail(append, { outcome: 'unknown', code: 'TIMED_OUT', message: '' });
      else history.succeed(append, { offset });
    };
  }

  const pending = new Map<number, () => void>();
  while (history.operations.length < count - LOGS) {
    nowMs += 0.25;
    const client = random.integer(1, CLIENTS);
    pending.get(client)?.();
    pending.set(client, invoke(`c${client}`));
  }
  for (const complete of pending.values()) complete();
  for (const { log, records } of logs) {
    history.succeed(history.invoke('audit', { type: 'final-read', log }), { records });
  }
  return history.operations;
}
