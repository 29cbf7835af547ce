import test from 'ava';
import fc from 'fast-check';
import { planMoves } from '../../src/metadata/balancing.ts';
import { placeReplicas } from '../../src/metadata/placement.ts';
import { unwrap } from '../../src/model/errors.ts';
import { seededRandom } from '../../src/verify/simulator/seeded-random.ts';

const runs = { seed: 8, numRuns: 150 };

const brokersOf = (count, racks) =>
  Array.from({ length: count }, (_, id) => ({
    id,
    fenced: false,
    rack: racks ? `r${id % racks}` : '',
  }));

/** `layouts` has the replicas of each partition of each topic. */
function plan(brokers, layouts, goal) {
  const topics = layouts.map((lists, at) => ({
    name: `t${at}`,
    partitions: lists.map((replicas) => ({ replicas, isr: replicas })),
  }));
  const work = planMoves(
    {
      brokers: new Map(brokers.map((broker) => [broker.id, broker])),
      topicsByName: new Map(topics.map((topic) => [topic.name, topic])),
    },
    goal,
  );
  let step = work.next();
  while (!step.done) step = work.next();
  const moves = unwrap(step.value);
  const after = structuredClone(layouts);
  for (const { topic, partition, to } of moves) after[Number(topic.slice(1))][partition] = to;
  const copies = moves.flatMap(({ from, to }) => to.filter((id) => !from.includes(id))).length;
  return { moves, after, copies };
}

const countsOf = (brokers, ids) => brokers.map(({ id }) => ids.filter((one) => one === id).length);
const spreadOf = (counts) => Math.max(...counts) - Math.min(...counts);

const grown = fc.record({
  old: fc.integer({ min: 3, max: 6 }),
  added: fc.integer({ min: 0, max: 4 }),
  sizes: fc.array(fc.integer({ min: 1, max: 24 }), { minLength: 1, maxLength: 4 }),
  seed: fc.nat(),
});

const layoutsOf = ({ old, sizes, seed }, racks = 0) =>
  sizes.map((size) => placeReplicas(brokersOf(old, racks), size, 3, seededRandom(seed + size)));

test('a rebalance evens replicas and leaders with the fewest copies, and a second finds nothing', (t) => {
  const check = (shape) => {
    const brokers = brokersOf(shape.old + shape.added, 0);
    const layouts = layoutsOf(shape);
    const { after, copies } = plan(brokers, layouts, { balance: true });
    const [was, is] = [layouts, after].map((all) => countsOf(brokers, all.flat(2)));
    t.true(spreadOf(is) <= 1);
    t.true(
      spreadOf(
        countsOf(
          brokers,
          after.flat().map(([leader]) => leader),
        ),
      ) <= 1,
    );
    t.true(after.flat().every((replicas) => new Set(replicas).size === 3));
    const mean = layouts.flat(2).length / brokers.length;
    const excess = (sign, bound) =>
      was.reduce((sum, n) => sum + Math.max(0, sign * (n - bound)), 0);
    t.is(copies, Math.max(excess(1, Math.ceil(mean)), excess(-1, Math.floor(mean))));
    t.deepEqual(plan(brokers, after, { balance: true }).moves, []);
  };
  fc.assert(fc.property(grown, check), runs);
});

test('a rebalance puts each replica of a partition in another rack, and evens each rack', (t) => {
  const check = (shape) => {
    const brokers = brokersOf(shape.old + shape.added, 3);
    const { after } = plan(brokers, layoutsOf(shape), { balance: true });
    t.true(after.flat().every((replicas) => new Set(replicas.map((id) => id % 3)).size === 3));
    for (const rack of ['r0', 'r1', 'r2']) {
      t.true(
        spreadOf(
          countsOf(
            brokers.filter((one) => one.rack === rack),
            after.flat(2),
          ),
        ) <= 1,
      );
    }
  };
  fc.assert(fc.property(grown, check), runs);
});

test('each topic gets its share of new brokers', (t) => {
  const brokers = brokersOf(5, 0);
  const layouts = layoutsOf({ old: 3, sizes: [20, 20, 5], seed: 1 });
  const { after } = plan(brokers, layouts, { balance: true });
  t.deepEqual(countsOf(brokers, after[2].flat()), [3, 3, 3, 3, 3]);
});

test('a drain moves only what is on that broker, and keeps to the racks', (t) => {
  const layouts = layoutsOf({ old: 6, sizes: [12], seed: 1 }, 3);
  const { after, copies } = plan(brokersOf(6, 3), layouts, { without: [4], balance: false });
  t.is(copies, 6);
  t.deepEqual(
    after[0],
    layouts[0].map((replicas) => replicas.map((id) => (id === 4 ? 1 : id))),
  );
  t.throws(() => plan(brokersOf(3, 0), [[[0, 1, 2]]], { without: [2], balance: false }), {
    message: /t0\/0 cannot have 3 replicas/,
  });
});

test('no plan gives a replica to a full disk, and a rebalance takes replicas off one', (t) => {
  const brokers = brokersOf(4, 0).map((one) => ({ ...one, isFull: one.id === 1 }));
  t.deepEqual(plan(brokers, [[[0]]], { without: [0] }).after, [[[2]]]);
  t.deepEqual(plan(brokers, [[[0], [0], [0]]], { balance: true }).after, [[[2], [3], [0]]]);
  t.deepEqual(plan(brokers, [[[1], [1]]], { balance: true }).copies, 1);
});

test('more replicas for one topic go to the brokers that hold least of the others', (t) => {
  const { after } = plan(brokersOf(3, 0), [[[0]], [[1]]], { topics: ['t0'], replicaCount: 2 });
  t.deepEqual(after, [[[0, 2]], [[1]]]);
});

test('a lower replica count drops a broker that is down first, and a higher one avoids it', (t) => {
  const brokers = brokersOf(4, 0).map((one) => ({ ...one, fenced: one.id === 1 }));
  t.deepEqual(plan(brokers, [[[0, 1, 2]]], { replicaCount: 2 }).after, [[[0, 2]]]);
  t.deepEqual(plan(brokers, [[[0]]], { replicaCount: 3 }).after, [[[0, 2, 3]]]);
});
