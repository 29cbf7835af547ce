/** What this process holds after a full collection. For a module that is preloaded into a node. */
import { readdirSync } from 'node:fs';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

export interface Holdings {
  /** Before the collection, so as the node would have it if left alone. */
  readonly residentMiB: number;
  readonly heapMiB: number;
  readonly buffersMiB: number;
  readonly descriptors: number;
}

const MIB = 2 ** 20;

setFlagsFromString('--expose-gc');
const collect = runInNewContext('gc') as () => void;

export function holdings(): Holdings {
  const residentMiB = process.memoryUsage.rss() / MIB;
  // Buffers are freed in the background, and the second collection waits for that.
  collect();
  collect();
  const { heapUsed, external } = process.memoryUsage();
  const descriptors = readdirSync('/proc/self/fd').length;
  return { residentMiB, heapMiB: heapUsed / MIB, buffersMiB: external / MIB, descriptors };
}
