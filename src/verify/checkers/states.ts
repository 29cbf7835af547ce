import { isMap, isSet } from 'node:util/types';

const OVERHEAD_BYTES = 64;

/** JSON alone would make every map, and every set, the same. A model's may be of another realm. */
function spelled(_key: string, value: unknown): unknown {
  if (isMap(value) || isSet(value)) return [...value];
  const isBeyondJson = typeof value === 'bigint' || value === Infinity || value === -Infinity;
  return isBeyondJson ? { number: String(value) } : value;
}

/** Numbers the states of a model, so that equal ones have one number. */
export class States<State> {
  readonly all: State[] = [];
  bytes = 0;
  readonly #scalars = new Map<unknown, number>();
  readonly #composites = new Map<unknown, number>();

  idOf(state: State): number {
    const text = typeof state === 'object' && state ? JSON.stringify(state, spelled) : undefined;
    const ids = text === undefined ? this.#scalars : this.#composites;
    const id = ids.get(text ?? state);
    if (id !== undefined) return id;
    ids.set(text ?? state, this.all.length);
    // The text is kept, and so is the state, which takes a few times as much.
    this.bytes += OVERHEAD_BYTES + 6 * (text ?? String(state)).length;
    return this.all.push(state) - 1;
  }
}
