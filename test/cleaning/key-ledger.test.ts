import test from 'ava';
import fc from 'fast-check';
import { KeyLedger } from '../../src/cleaning/key-ledger.ts';

function scratchFile() {
  const bytes = Buffer.alloc(1 << 20);
  return {
    bytes,
    write: async (position, [piece]) => void piece.copy(bytes, position),
    read: async (position, length) => Buffer.from(bytes.subarray(position, position + length)),
  };
}

async function judged(records, memoryBytes, scratch = scratchFile()) {
  const ledger = new KeyLedger({
    memoryBytes,
    maxRecords: records.length,
    openScratch: async () => scratch,
    pace: async () => {},
  });
  for (const { key, offset } of records) {
    if (!ledger.hasRoomFor(offset)) await ledger.spill();
    ledger.add(key, offset);
  }
  await ledger.judge();
  return ledger;
}

async function superseded(ledger) {
  const offsets = [];
  for (let at = await ledger.nextSuperseded(0); at < Infinity;) {
    offsets.push(at);
    at = await ledger.nextSuperseded(at + 1);
  }
  return offsets;
}

test('exactly the records whose key comes again are superseded, in any memory', async (t) => {
  const step = fc.record({ key: fc.nat(300), gap: fc.constantFrom(1, 1, 1, 2, 700, 2 ** 33) });
  const steps = fc.array(step, { maxLength: 600, size: 'max' });
  await fc.assert(
    fc.asyncProperty(steps, fc.constantFrom(64, 1024, 1 << 20), async (drawn, memoryBytes) => {
      let offset = -1;
      const records = drawn.map(({ key, gap }) => ({
        key: 'k'.repeat(key),
        offset: (offset += gap),
      }));
      const last = new Map(records.map((record) => [record.key, record]));
      t.deepEqual(
        await superseded(await judged(records, memoryBytes)),
        records.filter((record) => last.get(record.key) !== record).map((record) => record.offset),
      );
    }),
    { seed: 1, numRuns: 60 },
  );
});

test('a flipped bit in the scratch file stops the pass, and condemns no record', async (t) => {
  const records = Array.from({ length: 100 }, (_, offset) => ({ key: `k${offset % 95}`, offset }));
  for (const [at, bit] of [
    [12, 1],
    [15, 128],
    [31, 128],
  ]) {
    const scratch = scratchFile();
    const ledger = await judged(records, 1024, scratch);
    scratch.bytes[at] ^= bit;
    await t.throwsAsync(superseded(ledger), { code: 'DATA_DAMAGED' });
  }
});
