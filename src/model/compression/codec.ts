import { createRequire } from 'node:module';

/**
 * How long inflated records are needed. Those that are `borrowed` may lie in memory that the next use
 * of any codec writes over, so they must be read at once, with no `await` in between.
 */
export type Tenure = 'owned' | 'borrowed';

/** Hands out bytes that lie in a codec's own memory. */
export const handOut = (reused: Buffer, tenure: Tenure | undefined): Buffer =>
  tenure === 'borrowed' ? reused : Buffer.from(reused);

export interface Codec {
  compress(plain: Buffer): Buffer;
  /**
   * Undefined if the result would be longer than `maxBytes`, which is found out in memory bounded by
   * that. Throws on damaged input.
   */
  decompress(packed: Buffer, maxBytes: number, tenure?: Tenure): Buffer | undefined;
}

const require = createRequire(import.meta.url);

/** Most processes never meet most codecs, and should not pay for them in start-up time or memory. */
export function loadOnFirstUse<Library>(name: string): () => Library {
  let library: Library | undefined;
  return () => (library ??= require(name) as Library);
}
