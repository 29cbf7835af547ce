/** A key's hash takes this many 32-bit words. At 96 bits, a billion keys collide once in 10^11 tries. */
export const HASH_WORDS = 3;

const MAX_LOAD = 0.7;

/** A set of key hashes in one typed array, which is a tenth the size of a `Set` of them. */
export class HashSet {
  #slots: Uint32Array;
  #size = 0;

  /** It grows beyond `capacity` if it must, which holds up the event loop. */
  constructor(capacity: number) {
    this.#slots = new Uint32Array(HASH_WORDS * 2 ** Math.ceil(Math.log2(2 + capacity / MAX_LOAD)));
  }

  /** Adds the hash that starts at `words[at]`, and says whether it was new. */
  add(words: Uint32Array, at: number): boolean {
    const slots = this.#slots;
    const mask = slots.length / HASH_WORDS - 1;
    // A slot that is in use has an odd first word.
    const first = (words[at]! | 1) >>> 0;
    const second = words[at + 1]!;
    const third = words[at + 2]!;
    let slot = (second & mask) * HASH_WORDS;
    while (slots[slot] !== 0) {
      if (slots[slot] === first && slots[slot + 1] === second && slots[slot + 2] === third) {
        return false;
      }
      slot = (slot + HASH_WORDS) % slots.length;
    }
    slots[slot] = first;
    slots[slot + 1] = second;
    slots[slot + 2] = third;
    if (++this.#size > MAX_LOAD * mask) this.#grow();
    return true;
  }

  clear(): void {
    this.#slots.fill(0);
    this.#size = 0;
  }

  #grow(): void {
    const old = this.#slots;
    this.#slots = new Uint32Array(2 * old.length);
    this.#size = 0;
    for (let at = 0; at < old.length; at += HASH_WORDS) if (old[at] !== 0) this.add(old, at);
  }
}
