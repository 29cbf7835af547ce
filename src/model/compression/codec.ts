import { createRequire } from 'node:module';

export interface Codec {
  compress(plain: Buffer): Buffer;
  /**
   * Undefined if the result would be longer than `maxBytes`, which is found out in memory bounded by
   * that. Throws on damaged input.
   */
  decompress(packed: Buffer, maxBytes: number): Buffer | undefined;
}

const require = createRequire(import.meta.url);

/** Most processes never meet most codecs, and should not pay for them in start-up time or memory. */
export function loadOnFirstUse<Library>(name: string): () => Library {
  let library: Library | undefined;
  return () => (library ??= require(name) as Library);
}
