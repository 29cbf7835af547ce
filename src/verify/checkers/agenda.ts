/** A queue of small integers, each in it at most once. The highest priority comes first, then the newest. */
export class Agenda {
  /** Both hold items plus one, so that 0 ends a chain. */
  readonly #newest: number[];
  readonly #older: number[] = [];
  #highest = 0;

  constructor(maxPriority: number) {
    this.#newest = Array<number>(maxPriority + 1).fill(0);
  }

  add(item: number, priority: number): void {
    this.#older[item] = this.#newest[priority]!;
    this.#newest[priority] = item + 1;
    if (priority > this.#highest) this.#highest = priority;
  }

  /** -1 if it is empty. */
  take(): number {
    while (this.#highest > 0 && this.#newest[this.#highest] === 0) this.#highest--;
    const item = this.#newest[this.#highest]! - 1;
    if (item >= 0) this.#newest[this.#highest] = this.#older[item]!;
    return item;
  }
}
