import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import { xxh32 } from '@node-rs/xxhash';
import test from 'ava';
import fc from 'fast-check';
import { MAX_INFLATED_BYTES } from '../../../src/model/compression/codecs.ts';
import { gzip } from '../../../src/model/compression/gzip.ts';
import { lz4 } from '../../../src/model/compression/lz4.ts';
import { snappy } from '../../../src/model/compression/snappy.ts';
import { zstd } from '../../../src/model/compression/zstd.ts';
import { checkWithin, withPayload } from '../../support/batch-forgery.ts';

const MiB = 1 << 20;
const text = Buffer.from('keelson '.repeat(20));
const base64 = (written) => Buffer.from(written, 'base64');
const repeated = (bytes, times) => Buffer.alloc(bytes.length * times, bytes);
const noise = (length, seed) =>
  createHash('shake128', { outputLength: length }).update(String(seed)).digest();

function prefixed(block, order) {
  const length = Buffer.alloc(4);
  length[`writeUInt32${order}`](block.length);
  return Buffer.concat([length, block]);
}

const xerial = (blocks) => Buffer.concat([base64('glNOQVBQWQAAAAABAAAAAQ=='), blocks]);

function lz4Frame(blocks, descriptor = Buffer.of(0x60, 0x40)) {
  const checksum = Buffer.of(xxh32(descriptor) >> 8);
  return Buffer.concat([base64('BCJNGA=='), descriptor, checksum, blocks, Buffer.alloc(4)]);
}

/** One literal, repeated to about 255 bytes for each of `steps`. */
const lz4Run = (steps) =>
  prefixed(Buffer.of(0x1f, 97, 1, 0, ...Buffer.alloc(steps, 255), 0, 0x10, 97), 'LE');

for (const [name, codec] of Object.entries({ gzip, snappy, lz4, zstd })) {
  test(`${name} restores any mix of noise and repeats, up to exactly the limit`, (t) => {
    const piece = fc
      .tuple(fc.oneof(fc.nat(20), fc.nat(40_000)), fc.nat(100), fc.nat(3))
      .map(([length, times, seed]) =>
        repeated(noise(length + 1, seed), length > 20 ? 2 : times + 1),
      );
    const restores = (pieces) => {
      const plain = Buffer.concat([text, ...pieces]);
      const packed = codec.compress(plain);
      t.true(codec.decompress(packed, plain.length).equals(plain));
      t.true(codec.decompress(packed, plain.length, 'borrowed').equals(plain));
      t.is(codec.decompress(packed, plain.length - 1), undefined);
    };
    fc.assert(fc.property(fc.array(piece), restores), { seed: 4, numRuns: 25 });
  });

  test(`${name} refuses input that is cut short anywhere`, (t) => {
    const packed = codec.compress(text);
    for (let length = 1; length < packed.length; length++) {
      t.throws(() => codec.decompress(packed.subarray(0, length), MiB));
    }
  });
}

test('what was inflated outlasts later batches, unless it was borrowed', (t) => {
  const inBlocks = (plain) => xerial(repeated(prefixed(snappy.compress(plain), 'BE'), 2));
  const twice = (codec) => (plain) => codec.compress(repeated(plain, 2));
  const packers = new Map([gzip, lz4, zstd].map((codec) => [codec, twice(codec)]));
  packers.set(snappy, inBlocks);
  const inflateAll = (plain, tenure) =>
    [...packers].map(([codec, pack]) => codec.decompress(pack(plain), MiB, tenure));
  const owned = inflateAll(text, 'owned');
  inflateAll(noise(text.length, 0), 'borrowed');
  for (const plain of owned) t.deepEqual(plain, repeated(text, 2));
});

test('lz4 copies a match of any length from any distance, up to the last byte of a block', (t) => {
  const lengthBytes = (rest) => [...Buffer.alloc(Math.floor(rest / 255), 255), rest % 255];
  for (let distance = 1; distance < 15; distance++) {
    for (const length of [19, 20, 23, 24, 25, 255, 256, 257, 600, (64 << 10) - distance]) {
      const literals = noise(distance, length);
      const match = [distance, 0, ...lengthBytes(length - 19)];
      const block = Buffer.of((distance << 4) | 15, ...literals, ...match, 0);
      const plain = lz4.decompress(lz4Frame(prefixed(block, 'LE')), MiB);
      t.true(plain.equals(Buffer.alloc(distance + length, literals)));
    }
  }
});

test('zstd reads a frame from the zstd command that declares no size', (t) => {
  t.deepEqual(zstd.decompress(base64('KLUv/QRYfQAAQGtlZWxzb24gAQCVUYULY4lD0Q=='), MiB), text);
});

test('snappy reads several blocks in xerial framing', (t) => {
  const packed = xerial(repeated(prefixed(snappy.compress(text), 'BE'), 3));
  t.deepEqual(snappy.decompress(packed, MiB), repeated(text, 3));
});

test('lz4 reads a frame from the reference library with every checksum, and heeds each', (t) => {
  const frame = base64('BCJNGHxAoAAAAAAAAABREgAAAI9rZWVsc29uIAgAgFBsc29uILj5u18AAAAAbqbn/Q==');
  t.deepEqual(lz4.decompress(frame, MiB), text);
  for (let at = 0; at < frame.length; at++) {
    const damaged = Buffer.from(frame);
    damaged[at] ^= 1;
    t.throws(() => lz4.decompress(damaged, MiB));
  }
});

test('lz4 refuses what Kafka’s Java consumer could not read', (t) => {
  const refuses = (frame, message) => t.throws(() => lz4.decompress(frame, MiB), { message });
  const intoEarlierBlock = prefixed(Buffer.of(0x10, 97, 2, 0, 0x10, 97), 'LE');
  refuses(lz4Frame(lz4Run(1), Buffer.of(0x40, 0x40)), /independent blocks/);
  refuses(lz4Frame(Buffer.concat([lz4Run(1), intoEarlierBlock])), /outside its block/);
  refuses(lz4Frame(lz4Run(300)), /past its limit/);
  refuses(Buffer.concat([lz4Frame(lz4Run(1)), Buffer.of(0)]), /bytes follow/);
});

/** Each would inflate to gigabytes, but for snappy's blocks, which cannot shrink that much. */
const bombs = {
  'gzip members': () => ['gzip', repeated(gzipSync(Buffer.alloc(8 * MiB)), 1000)],
  'a snappy block that declares 4 GiB': () => ['snappy', Buffer.of(255, 255, 255, 255, 15, 0, 0)],
  'snappy blocks': () => [
    'snappy',
    xerial(repeated(prefixed(snappy.compress(Buffer.alloc(MiB)), 'BE'), 200)),
  ],
  'lz4 blocks': () => ['lz4', lz4Frame(repeated(lz4Run(250), 50_000))],
  'zstd frames that declare their size': () => [
    'zstd',
    repeated(zstd.compress(Buffer.alloc(8 * MiB)), 1000),
  ],
  'a zstd frame that declares none': () => [
    'zstd',
    Buffer.concat([
      base64('KLUv/QBY'),
      repeated(Buffer.of(2, 0, 16, 97), 100_000),
      Buffer.of(1, 0, 0),
    ]),
  ],
};

for (const [what, make] of Object.entries(bombs)) {
  test(`a bomb is refused: ${what}`, (t) => {
    const [compression, payload] = make();
    const refusal = checkWithin(withPayload(payload, compression), Infinity);
    t.is(refusal.code, 'RECORD_TOO_LARGE');
    t.true(refusal.message.includes(String(MAX_INFLATED_BYTES)));
  });
}

test('a library is loaded only when its codec is first used', (t) => {
  const script = `
    const { compress } = await import(process.argv[1]);
    const { cache } = (await import('node:module')).createRequire(process.argv[1]);
    const loaded = () => [...new Set(Object.keys(cache).join().match(/snappy|lz4|zstd|xxhash/g))];
    const before = loaded();
    compress('snappy', Buffer.of(1));
    console.log(JSON.stringify([before, loaded()]));`;
  const module = import.meta.resolve('../../../src/model/compression/codecs.js');
  const output = execFileSync(process.execPath, ['--input-type=module', '-e', script, module]);
  t.deepEqual(JSON.parse(output), [[], ['snappy']]);
});
