import { invariant } from '../../model/invariant.ts';
import type { Random } from '../../platform/ports.ts';

export interface SeededRandom extends Random {
  /** An independent stream, so that one part's draws do not shift another's. */
  fork(): SeededRandom;
  /** Both bounds are included. */
  integer(min: number, max: number): number;
  chance(probability: number): boolean;
  pick<Item>(items: readonly Item[]): Item;
  shuffle<Item>(items: readonly Item[]): Item[];
}

const WORD = 2 ** 32;

/** The sfc32 generator. */
export function seededRandom(seed: number): SeededRandom {
  let a = 0x9e3779b9 | 0;
  let b = seed | 0;
  let c = (seed / WORD) | 0;
  let counter = 1;
  const nextWord = () => {
    const word = (a + b + counter++) | 0;
    a = b ^ (b >>> 9);
    b = (c + (c << 3)) | 0;
    c = (((c << 21) | (c >>> 11)) + word) | 0;
    return word >>> 0;
  };
  // Neighbouring seeds give similar words until the state has mixed.
  for (let round = 0; round < 15; round++) nextWord();

  const fraction = () => nextWord() / WORD;
  const integer = (min: number, max: number) => min + Math.floor(fraction() * (max - min + 1));
  return {
    fraction,
    integer,
    chance: (probability) => fraction() < probability,
    fork: () => seededRandom(nextWord() + (nextWord() >>> 12) * WORD),
    bytes(length) {
      const bytes = Buffer.allocUnsafe(length);
      for (let index = 0; index < length; index++) bytes[index] = nextWord();
      return bytes;
    },
    pick<Item>(items: readonly Item[]) {
      invariant(items.length > 0, 'there is something to pick');
      return items[integer(0, items.length - 1)] as Item;
    },
    shuffle: (items) =>
      items
        .map((item) => ({ item, rank: fraction() }))
        .sort((left, right) => left.rank - right.rank)
        .map(({ item }) => item),
  };
}
