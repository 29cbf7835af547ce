import test from 'ava';
import { partitionForKey } from '../../src/model/partitioner.ts';

/** Keys of every length modulo four, with bytes that are negative in Java, and kafka-python's hashes. */
const hashes = {
  '': 275646681,
  ff: 1836015963,
  '8081': 1642145146,
  fefdfc: 174333955,
  ffffffff: 644171429,
  d0bad0bbd18ed1872d37: 573276661,
};

test('a key is hashed as Kafka’s clients hash it', (t) => {
  for (const [key, hash] of Object.entries(hashes)) {
    t.is(partitionForKey(Buffer.from(key, 'hex'), 2 ** 31), hash);
  }
});

test('a negative hash loses its sign bit, as in Java, and is not negated', (t) => {
  // Java's murmur2 of this key is -790332482.
  t.is(partitionForKey(Buffer.from('foobar'), 1000), 166);
});
