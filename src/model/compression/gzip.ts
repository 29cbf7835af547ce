import { loadOnFirstUse, type Codec } from './codec.ts';

const zlib = loadOnFirstUse<typeof import('node:zlib')>('node:zlib');

export const gzip: Codec = {
  compress: (plain) => zlib().gzipSync(plain),
  decompress(packed, maxBytes) {
    try {
      return zlib().gunzipSync(packed, { maxOutputLength: maxBytes });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE') return undefined;
      throw error;
    }
  },
};
