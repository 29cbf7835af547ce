import { ofType, type Keyed, type Operation, type SeenRecord } from '../history.ts';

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
  readonly sightings: readonly Sighting[];
  /** These two hold the first sighting of each. */
  readonly byOffset = new Map<number, Sighting>();
  readonly byValue = new Map<string, Sighting>();
  readonly writers = new Map<string, Operation<'append'>>();
  /** The sighting of each key that has the highest offset. */
  readonly latestOfKey = new Map<string, Sighting>();
  /** The keys with a tombstone that nobody saw, and that may have come and gone. */
  readonly #perhapsDeleted = new Set<string>();

  constructor(name: string, operations: readonly Operation[]) {
    this.name = name;
    this.operations = operations;
    this.appends = ofType(operations, 'append');
    this.finalReads = ofType(operations, 'final-read').filter(({ outcome }) => outcome === 'ok');
    [this.cleaning] = ofType(operations, 'cleaning');
    this.sightings = operations.flatMap((by) =>
      committedRecords(by).map(([offset, value, keyed]) => ({ offset, value, keyed, by })),
    );
    for (const sighting of this.sightings.toReversed()) {
      this.byOffset.set(sighting.offset, sighting);
      this.byValue.set(sighting.value, sighting);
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

  /** Whether a read that passed this offset owes its client a record there. */
  mustHold(offset: number): boolean {
    const sighting = this.byOffset.get(offset);
    return sighting !== undefined && !this.mayBeCompacted(sighting);
  }

  /** Where an append's first value was seen, whatever its client was told. */
  landing({ values: [first] }: Operation<'append'>): Sighting | undefined {
    return first === undefined ? undefined : this.byValue.get(first);
  }
}

/** The records that an operation shows to be committed. A weaker acknowledgement shows none. */
export function committedRecords(operation: Operation): readonly SeenRecord[] {
  if ('records' in operation) return operation.records ?? [];
  if (operation.type !== 'append' || operation.acks !== 'all') return [];
  const { offset, values, keyed, transaction } = operation;
  if (offset === undefined || transaction !== undefined) return [];
  return values.map((value, index) => [offset + index, value, keyed?.[index]]);
}
