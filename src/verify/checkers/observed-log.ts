import { ofType, type Keyed, type Operation, type SeenRecord } from '../history.ts';
import { countWhile } from './sorted.ts';

/** A claim, by a read or an acknowledgement, that a value is at an offset for good. */
export interface Sighting {
  readonly offset: number;
  readonly value: string;
  readonly keyed: Keyed | undefined;
  readonly by: Operation;
}

/** What the operations on one partition say of its content. */
export class ObservedLog {
  readonly name: string;
  readonly operations: readonly Operation[];
  readonly appends: readonly Operation<'append'>[];
  readonly finalReads: readonly Operation<'final-read'>[];
  readonly cleaning: Operation<'cleaning'> | undefined;
  readonly sightings: Sighting[] = [];
  /** These two hold the first sighting of each. */
  readonly byOffset = new Map<number, Sighting>();
  readonly byValue = new Map<string, Sighting>();
  readonly writers = new Map<string, Operation<'append'>>();
  /** The sighting of each key that has the highest offset. */
  readonly latestOfKey = new Map<string, Sighting>();
  /** The keys with a tombstone that nobody saw, and that may have come and gone. */
  readonly #perhapsDeleted = new Set<string>();
  readonly #mayHaveCommitted: ReadonlySet<string>;
  #lasting: Sighting[] | undefined;

  /** `mayHaveCommitted` names the transactions that have a commit which did not surely fail. */
  constructor(
    name: string,
    operations: readonly Operation[],
    mayHaveCommitted: ReadonlySet<string>,
  ) {
    this.#mayHaveCommitted = mayHaveCommitted;
    this.name = name;
    this.operations = operations;
    this.appends = ofType(operations, 'append');
    this.finalReads = ofType(operations, 'final-read').filter(({ outcome }) => outcome === 'ok');
    [this.cleaning] = ofType(operations, 'cleaning');
    for (const by of operations) {
      for (const [offset, value, keyed] of committedRecords(by)) {
        const sighting = { offset, value, keyed, by };
        this.sightings.push(sighting);
        const first = this.byOffset.get(offset);
        if (first?.value === value) continue;
        if (!first) this.byOffset.set(offset, sighting);
        if (!this.byValue.has(value)) this.byValue.set(value, sighting);
      }
    }
    for (const append of this.appends) {
      for (const value of append.values) this.writers.set(value, append);
      append.keyed?.forEach(({ key, isTombstone }, index) => {
        const unseen = append.outcome !== 'failed' && !this.byValue.has(append.values[index]!);
        if (isTombstone && unseen) this.#perhapsDeleted.add(key);
      });
    }
    for (const sighting of this.byValue.values()) {
      const key = sighting.keyed?.key;
      if (key === undefined || (this.latestOfKey.get(key)?.offset ?? -1) > sighting.offset)
        continue;
      this.latestOfKey.set(key, sighting);
    }
  }

  /** Whether compaction has the right to remove the record that is, or would be, there. */
  mayBeCompacted({ offset, keyed }: Pick<Sighting, 'offset' | 'keyed'>): boolean {
    if (this.cleaning?.tombstoneMs === undefined || !keyed) return false;
    if (keyed.isTombstone || this.#perhapsDeleted.has(keyed.key)) return true;
    return (this.latestOfKey.get(keyed.key)?.offset ?? -1) > offset;
  }

  /** Whether nothing may remove it. That a reader saw what was never committed is another anomaly. */
  mustStay(sighting: Sighting): boolean {
    if (this.mayBeCompacted(sighting)) return false;
    const transaction = this.writers.get(sighting.value)?.transaction;
    return transaction === undefined || this.#mayHaveCommitted.has(transaction);
  }

  /** Whether a read that passed this offset owes its client a record there. */
  mustHold(offset: number): boolean {
    const sighting = this.byOffset.get(offset);
    return sighting !== undefined && this.mustStay(sighting);
  }

  /** The first record, at this offset or later, that a read owes its client. */
  nextOwed(offset: number): Sighting | undefined {
    return this.#owedAround(offset, 0);
  }

  /** The last such record before this offset. */
  lastOwed(offset: number): Sighting | undefined {
    return this.#owedAround(offset, -1);
  }

  /** Where an append's first value was seen, whatever its client was told. */
  landing({ values: [first] }: Operation<'append'>): Sighting | undefined {
    return first === undefined ? undefined : this.byValue.get(first);
  }

  #owedAround(offset: number, step: number): Sighting | undefined {
    this.#lasting ??= [...this.byOffset.values()]
      .filter((sighting) => this.mustStay(sighting))
      .sort((left, right) => left.offset - right.offset);
    return this.#lasting[countWhile(this.#lasting, (sighting) => sighting.offset < offset) + step];
  }
}

/** Whether its client was told that it will last, or will if its transaction commits. */
export const isPromised = ({ outcome, acks, mustLast = false }: Operation<'append'>): boolean =>
  outcome === 'ok' && (acks === 'all' || mustLast);

/** The records that an operation shows to be committed. A weaker acknowledgement shows none. */
export function committedRecords(operation: Operation): readonly SeenRecord[] {
  if ('records' in operation) return operation.records ?? [];
  if (operation.type !== 'append' || operation.acks !== 'all' || operation.outcome !== 'ok')
    return [];
  const { offset, values, keyed, transaction } = operation;
  if (offset === undefined || transaction !== undefined) return [];
  return values.map((value, index) => [offset + index, value, keyed?.[index]]);
}
