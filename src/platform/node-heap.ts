import { getHeapStatistics, setFlagsFromString } from 'node:v8';

/** How much may be allocated between two full collections, at least. */
const HEADROOM_BYTES = 128 * 1024 * 1024;
const REVIEW_MS = 5000;

/**
 * V8 starts a full collection when the heap has grown by some share of itself, and counts buffers as
 * growth. A broker has a small heap and moves many buffers, so it would spend half its time
 * collecting. This changes the whole process, so only the command calls it, never an embedded node.
 */
export function collectLessOften(): void {
  const review = () => {
    const percent = Math.round((100 * HEADROOM_BYTES) / getHeapStatistics().used_heap_size);
    setFlagsFromString(`--heap-growing-percent=${Math.max(50, percent)}`);
  };
  review();
  setInterval(review, REVIEW_MS).unref();
}
