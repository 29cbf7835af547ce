import test from 'ava';
import fc from 'fast-check';
import { wire } from '#generated/internal';
import { encodeEnvelope } from '../../src/peers/envelope.ts';

test('the pieces add up to what protobufjs would have encoded', (t) => {
  const sizes = fc.array(fc.oneof(fc.nat(200), fc.integer({ min: 16_000, max: 70_000 })));
  fc.assert(
    fc.property(sizes, fc.nat(100), (lengths, slack) => {
      const batches = lengths.map((length, index) => Buffer.alloc(length, index));
      const messages = { appends: [{ session: 1, batchCount: batches.length }] };
      const expectedBytes = lengths.reduce((sum, length) => sum + length, slack);
      const encoded = Buffer.concat(encodeEnvelope(batches, messages, expectedBytes));
      t.true(encoded.equals(wire.Envelope.encode({ batches, ...messages }).finish()));
    }),
    { seed: 1, numRuns: 100 },
  );
});
