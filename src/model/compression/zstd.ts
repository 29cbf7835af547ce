/**
 * Zstandard, through the C functions of the library's WebAssembly build. Its own wrappers start
 * asynchronously and trust the size that a frame declares, so its version is pinned and they are
 * bypassed.
 */
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { handOut, type Codec } from './codec.ts';

declare const WebAssembly: {
  Module: new (code: Uint8Array) => object;
  Instance: new (module: object, imports: object) => object;
};

/** Emscripten's module object. Pointers and sizes are numbers; a negative size is an error code. */
interface Library {
  instantiateWasm(imports: object, receive: (instance: object) => object): object;
  init(): void;
  /** Replaced whenever the memory grows. */
  readonly HEAPU8: Uint8Array;
  _malloc(bytes: number): number;
  _free(pointer: number): void;
  _ZSTD_compressBound(bytes: number): number;
  _ZSTD_compress(to: number, room: number, from: number, bytes: number, level: number): number;
  _ZSTD_decompress(to: number, room: number, from: number, bytes: number): number;
}

const LEVEL = 3;
const NO_ROOM = -70;

let loaded: Library | undefined;

function load(): Library {
  const require = createRequire(import.meta.url);
  const folder = dirname(require.resolve('@bokuweb/zstd-wasm'));
  const script = join(folder, 'zstd.js');
  // A module object can be started only once, so ours is not shared with a host application.
  const shared = require.cache[script];
  delete require.cache[script];
  const library = (require(script) as { Module: Library }).Module;
  require.cache[script] = shared;

  const code = new WebAssembly.Module(readFileSync(join(folder, 'zstd.wasm')));
  library.instantiateWasm = (imports, receive) => receive(new WebAssembly.Instance(code, imports));
  library.init();
  return library;
}

export const zstd: Codec = {
  compress(plain) {
    const library = (loaded ??= load());
    const room = library._ZSTD_compressBound(plain.length);
    const packed = convert(library, plain, room, (to, from) =>
      library._ZSTD_compress(to, room, from, plain.length, LEVEL),
    );
    return Buffer.from(packed!);
  },
  // Java's frames do not declare their size. Room for the most costs nothing until it is written to.
  decompress(packed, maxBytes, tenure) {
    const library = (loaded ??= load());
    const plain = convert(library, packed, maxBytes, (to, from) =>
      library._ZSTD_decompress(to, maxBytes, from, packed.length),
    );
    return plain && handOut(plain, tenure);
  },
};

/** Where the last input and output lie. Freeing it writes over some of them, so the next call does that. */
let lastPointer = 0;

/** A view of the library's memory, or undefined if the output needs more than `room`. */
function convert(
  library: Library,
  input: Buffer,
  room: number,
  call: (to: number, from: number) => number,
): Buffer | undefined {
  library._free(lastPointer);
  const from = (lastPointer = library._malloc(input.length + room));
  if (from === 0) throw new Error('out of memory');
  const to = from + input.length;
  library.HEAPU8.set(input, from);
  const size = call(to, from);
  if (size === NO_ROOM) return undefined;
  if (size < 0) throw new Error(`zstd error ${-size}`);
  return Buffer.from(library.HEAPU8.buffer, to, size);
}
