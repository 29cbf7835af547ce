/** A list of records that grows: at its end on request, and at its start while it follows the log. */
import type { ShownRecord } from '../../../src/api/http/console/shown-record.ts';
import type { Failure } from '../../../src/model/errors.ts';
import { read, type Answer, type Request } from '../api.ts';
import { pause } from '../polling.ts';
import { Store } from '../store.ts';

type Query = Request<'records'>;
type Found = Answer<'records'>;

export interface Browsed {
  readonly records: readonly ShownRecord[];
  /** What is left to search in each partition, and what could be read there. Undefined until the first answer. */
  readonly partitions?: Found['partitions'];
  readonly failures: Found['failures'];
  readonly failure?: Failure | undefined;
  readonly isSearching: boolean;
  /** Records came faster than they could be shown, so the list has gaps. */
  readonly hasSkipped: boolean;
}

const ENOUGH_RECORDS = 25;
const MAX_RECORDS = 500;
const FOLLOW_MS = 500;
const RETRY_MS = 2000;

export const keyOf = ({ partition, offset }: ShownRecord): string => `${partition}:${offset}`;

export const offsetsLeft = (partitions: Found['partitions']): number =>
  partitions.reduce((sum, { left }) => sum + left.to - left.from, 0);

export class Browsing {
  readonly state = new Store<Browsed>({
    records: [],
    failures: [],
    isSearching: true,
    hasSkipped: false,
  });
  readonly #query: Query;
  /** Where following goes on in each partition. */
  readonly #ends = new Map<number, number>();
  #search = new AbortController();

  constructor(query: Query) {
    this.#query = query;
  }

  /** Searches on until it has found some more, or nothing is left. */
  async more(): Promise<void> {
    this.#search.abort();
    const { signal } = (this.#search = new AbortController());
    this.#update({ isSearching: true });
    for (let count = 0; count < ENOUGH_RECORDS;) {
      const known = this.state.value.partitions;
      if (known && offsetsLeft(known) === 0) break;
      const ranges = known
        ?.filter(({ left }) => left.from < left.to)
        .map(({ partition, left }) => ({ partition, ...left }));
      const result = await read(
        'records',
        ranges ? { ...this.#query, ranges, sinceMs: undefined } : this.#query,
        signal,
      );
      if (signal.aborted) return;
      if (!result.ok) {
        this.#update({ failure: result });
        await pause(RETRY_MS);
        continue;
      }
      const { records, partitions, failures } = result.value;
      for (const { partition, readable } of known ? [] : partitions)
        this.#ends.set(partition, readable.to);
      const updated = (old: Found['partitions'][number]) => ({
        ...old,
        left: partitions.find((each) => each.partition === old.partition)?.left ?? old.left,
      });
      this.#update({
        records: [...this.state.value.records, ...records].slice(-MAX_RECORDS),
        partitions: known?.map(updated) ?? partitions,
        failures: known
          ? [
              ...this.state.value.failures.filter((each) => !this.#ends.has(each.partition)),
              ...failures,
            ]
          : failures,
        failure: undefined,
      });
      count += records.length;
    }
    this.#update({ isSearching: false });
  }

  stop(): void {
    this.#search.abort();
    this.#update({ isSearching: false });
  }

  /** Puts new records before the others, until it is unwanted. */
  async follow(unwanted: AbortSignal): Promise<void> {
    for (await pause(FOLLOW_MS); !unwanted.aborted; await pause(FOLLOW_MS)) {
      if (!this.state.value.partitions) continue;
      const ranges = this.#query.ranges.map(({ partition }) => ({
        partition,
        from: this.#ends.get(partition),
      }));
      const result = await read('records', { ...this.#query, ranges }, unwanted);
      if (unwanted.aborted) return;
      if (result.ok) this.#prepend(result.value);
      else this.#update({ failure: result });
    }
  }

  /** Learns what has become of the records that were open. */
  async settle(unwanted: AbortSignal): Promise<void> {
    for (await pause(RETRY_MS); !unwanted.aborted; await pause(RETRY_MS)) {
      const open = this.state.value.records.filter(({ fate }) => fate === 'open');
      for (const partition of new Set(open.map((each) => each.partition))) {
        const own = open.filter((each) => each.partition === partition);
        const records = own.map(({ offset, producer }) => ({ offset, producerId: producer.id }));
        const result = await read(
          'fates',
          { topic: this.#query.topic, partition, records },
          unwanted,
        );
        if (!result.ok) continue;
        own.forEach((record, at) => (record.fate = result.value[at]));
        this.#update({});
      }
    }
  }

  #prepend({ records, partitions, failures }: Found): void {
    const old = this.state.value;
    for (const { partition, readable } of partitions) this.#ends.set(partition, readable.to);
    const all = [...records, ...old.records];
    const dropped = all.splice(MAX_RECORDS);
    // What falls off the end can be loaded again.
    const reopened = old.partitions!.map((each) => {
      const newest = dropped.find(({ partition }) => partition === each.partition);
      return newest ? { ...each, left: { ...each.left, to: newest.offset + 1 } } : each;
    });
    const hasSkipped = old.hasSkipped || offsetsLeft(partitions) > 0;
    this.#update({ records: all, partitions: reopened, failures, failure: undefined, hasSkipped });
  }

  #update(changes: Partial<Browsed>): void {
    this.state.set({ ...this.state.value, ...changes });
  }
}
