export interface Ordered {
  readonly atMs: number;
  /** Breaks ties at one instant. No two events share a rank. */
  readonly rank: number;
}

const precedes = (left: Ordered, right: Ordered) =>
  left.atMs < right.atMs || (left.atMs === right.atMs && left.rank < right.rank);

/** A binary heap that gives the earliest event first. */
export class EventQueue<Event extends Ordered> {
  readonly #heap: Event[] = [];

  add(event: Event): void {
    const heap = this.#heap;
    let index = heap.length;
    while (index > 0) {
      const parent = (index - 1) >> 1;
      if (!precedes(event, heap[parent]!)) break;
      heap[index] = heap[parent]!;
      index = parent;
    }
    heap[index] = event;
  }

  take(): Event | undefined {
    const heap = this.#heap;
    const first = heap[0];
    const last = heap.pop();
    if (!last || last === first) return first;
    let index = 0;
    for (let child = 1; child < heap.length; child = 2 * index + 1) {
      if (child + 1 < heap.length && precedes(heap[child + 1]!, heap[child]!)) child++;
      if (!precedes(heap[child]!, last)) break;
      heap[index] = heap[child]!;
      index = child;
    }
    heap[index] = last;
    return first;
  }
}
