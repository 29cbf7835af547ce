import { getHeapStatistics, setFlagsFromString } from 'node:v8';

/** How much may be allocated between two full collections, at least. */
const HEADROOM_BYTES = 128 * 1024 * 1024;
const REVIEW_MS = 5000;

/** It changes the whole process, so only the command calls it, never an embedded node. */
export function tuneHeapForBroker(): void {
  // What waits for a sync looks long-lived. V8 would allocate all its kind in the old generation,
  // where each would keep a request alive until the next full collection.
  setFlagsFromString('--no-allocation-site-pretenuring');
  // V8 starts a full collection when the heap has grown by some share of itself, and counts buffers
  // as growth. With a small heap and many buffers, that takes half of a busy node's time.
  const review = () => {
    const percent = Math.round((100 * HEADROOM_BYTES) / getHeapStatistics().used_heap_size);
    setFlagsFromString(`--heap-growing-percent=${Math.max(50, percent)}`);
  };
  review();
  setInterval(review, REVIEW_MS).unref();
}
