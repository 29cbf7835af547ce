import { ofType, type Operation, type SeenRecord } from '../history.ts';

/** A claim, by a read or an acknowledgement, that a value is at an offset for good. */
export interface Sighting {
  readonly offset: number;
  readonly value: string;
  readonly by: Operation;
}

/** What the operations on one partition say of its content. */
export class ObservedLog {
  readonly name: string;
  readonly operations: readonly Operation[];
  readonly appends: readonly Operation<'append'>[];
  readonly finalReads: readonly Operation<'final-read'>[];
  readonly sightings: readonly Sighting[];
  /** These two hold the first sighting of each. */
  readonly byOffset = new Map<number, Sighting>();
  readonly byValue = new Map<string, Sighting>();
  readonly writers = new Map<string, Operation<'append'>>();

  constructor(name: string, operations: readonly Operation[]) {
    this.name = name;
    this.operations = operations;
    this.appends = ofType(operations, 'append');
    this.finalReads = ofType(operations, 'final-read').filter(({ outcome }) => outcome === 'ok');
    this.sightings = operations.flatMap((by) =>
      committedRecords(by).map(([offset, value]) => ({ offset, value, by })),
    );
    for (const sighting of this.sightings.toReversed()) {
      this.byOffset.set(sighting.offset, sighting);
      this.byValue.set(sighting.value, sighting);
    }
    for (const append of this.appends) {
      for (const value of append.values) this.writers.set(value, append);
    }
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
  const { offset, values } = operation;
  return offset === undefined ? [] : values.map((value, index) => [offset + index, value]);
}
