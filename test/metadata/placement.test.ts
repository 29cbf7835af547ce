import test from 'ava';
import fc from 'fast-check';
import { placeReplicas } from '../../src/metadata/placement.ts';
import { seededRandom } from '../../src/verify/simulator/seeded-random.ts';

const brokersOf = (count, racks = 0) =>
  Array.from({ length: count }, (_, index) => ({
    id: index + 1,
    rack: racks ? `rack-${index % racks}` : '',
    fenced: false,
  }));

function spread(brokers, ids) {
  const counts = brokers.map(({ id }) => ids.filter((other) => other === id).length);
  return Math.max(...counts) - Math.min(...counts);
}

test('leaders and replicas are even across brokers, and no rack is used twice while one is free', (t) => {
  const shape = fc.record({
    racks: fc.integer({ min: 0, max: 4 }),
    perRack: fc.integer({ min: 1, max: 4 }),
    partitions: fc.integer({ min: 1, max: 60 }),
    replicas: fc.integer({ min: 1, max: 4 }),
    seed: fc.nat(),
  });
  fc.assert(
    fc.property(shape, ({ racks, perRack, partitions, replicas, seed }) => {
      const brokers = brokersOf((racks || 2) * perRack, racks);
      const count = Math.min(replicas, brokers.length);
      const placed = placeReplicas(brokers, partitions, count, seededRandom(seed));
      t.true(
        spread(
          brokers,
          placed.map(([leader]) => leader),
        ) <= 1,
      );
      t.true(spread(brokers, placed.flat()) <= 2);
      for (const ids of placed) {
        t.is(new Set(ids).size, count);
        t.is(new Set(ids.map((id) => brokers[id - 1].rack)).size, Math.min(count, racks || 1));
      }
    }),
    { seed: 1, numRuns: 300 },
  );
});

test('the first leader and the broker after it vary from topic to topic', (t) => {
  const random = seededRandom(1);
  const pairs = Array.from({ length: 300 }, () => placeReplicas(brokersOf(4), 1, 2, random).join());
  t.is(new Set(pairs).size, 12);
});

test('a dead broker’s partitions fall to more than one other', (t) => {
  const placed = placeReplicas(brokersOf(5), 100, 3, seededRandom(1));
  t.true(new Set(placed.filter(([leader]) => leader === 1).map(([, next]) => next)).size >= 3);
});

test('a fenced broker is used only when the live ones are too few, and never leads', (t) => {
  const brokers = brokersOf(3).map((broker) => ({ ...broker, fenced: broker.id === 2 }));
  t.false(placeReplicas(brokers, 10, 2, seededRandom(1)).flat().includes(2));
  t.true(placeReplicas(brokers, 10, 3, seededRandom(1)).every((ids) => ids[2] === 2));
});
