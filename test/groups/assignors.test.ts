import test from 'ava';
import fc from 'fast-check';
import { assign, assignors } from '../../src/groups/assignors.ts';

const upTo = (count) => Array.from({ length: count }, (_, at) => at);
function topicsOf(counts, members) {
  const subscribers = upTo(members);
  return counts.map((partitionCount, at) => ({ id: `t${at}`, partitionCount, subscribers }));
}
const run = (name, topics, members, previous = []) =>
  assign(
    assignors.get(name),
    topics,
    upTo(members).map((at) => previous[at] ?? []),
  );
const namesOf = (target) =>
  target.flatMap(({ topicId, partitions }) => partitions.map((at) => `${topicId}-${at}`));
const byText = (a, b) => a.localeCompare(b);
const sizesOf = (targets) => targets.map((target) => namesOf(target).length);
const movesOf = (before, after) =>
  before.flatMap((target, at) =>
    namesOf(target).filter((name) => !namesOf(after[at] ?? []).includes(name)),
  ).length;

test('range gives the first members one more of each topic', (t) => {
  t.deepEqual(run('range', topicsOf([5, 1], 3), 3).map(namesOf), [
    ['t0-0', 't0-1', 't1-0'],
    ['t0-2', 't0-3'],
    ['t0-4'],
  ]);
});

test('round-robin deals across topics, and passes over those who do not subscribe', (t) => {
  const topics = [...topicsOf([2, 2], 3), { id: 't2', partitionCount: 3, subscribers: [0, 2] }];
  t.deepEqual(run('roundrobin', topics, 3).map(namesOf), [
    ['t0-0', 't1-1', 't2-1'],
    ['t0-1'],
    ['t1-0', 't2-0', 't2-2'],
  ]);
});

const MEMBERS = 6;
const anyTopics = fc
  .array(
    fc.record({
      partitionCount: fc.integer({ min: 1, max: 12 }),
      subscribers: fc.subarray(upTo(MEMBERS), { minLength: 1 }),
    }),
    { maxLength: 5 },
  )
  .map((topics) => topics.map((topic, at) => ({ ...topic, id: `t${at}` })));

for (const name of ['range', 'roundrobin', 'uniform']) {
  test(`${name} leaves members beyond the partition count idle`, (t) => {
    t.deepEqual(sizesOf(run(name, topicsOf([2], 4), 4)), [1, 1, 0, 0]);
  });

  test(`${name} gives each partition to one subscriber, whatever came before`, (t) => {
    const property = fc.property(anyTopics, anyTopics, (earlier, topics) => {
      const targets = run(name, topics, MEMBERS, run(name, earlier, MEMBERS));
      const all = topics.flatMap(({ id, partitionCount }) =>
        upTo(partitionCount).map((at) => `${id}-${at}`),
      );
      t.deepEqual(targets.flatMap(namesOf).sort(byText), all.sort(byText));
      t.true(
        targets.every((target, member) =>
          target.every(({ topicId }) =>
            topics.find(({ id }) => id === topicId).subscribers.includes(member),
          ),
        ),
      );
    });
    fc.assert(property, { seed: 1, numRuns: 200 });
  });
}

test('sticky moves only what a joiner needs, or a leaver had', (t) => {
  const counts = fc.array(fc.integer({ min: 1, max: 30 }), { minLength: 1, maxLength: 4 });
  const property = fc.property(counts, fc.integer({ min: 1, max: 12 }), (each, members) => {
    const total = each.reduce((sum, count) => sum + count);
    const before = run('uniform', topicsOf(each, members), members);
    const joined = run('uniform', topicsOf(each, members + 1), members + 1, before);
    t.true(Math.max(...sizesOf(joined)) - Math.min(...sizesOf(joined)) <= 1);
    t.is(movesOf(before, joined), Math.floor(total / (members + 1)));
    const stayers = joined.slice(1);
    t.is(movesOf(stayers, run('uniform', topicsOf(each, members), members, stayers)), 0);
  });
  fc.assert(property, { seed: 2, numRuns: 200 });
});

test('sticky leaves no move that would even out unlike subscriptions, and then stays put', (t) => {
  const property = fc.property(anyTopics, anyTopics, (earlier, topics) => {
    const targets = run('uniform', topics, MEMBERS, run('uniform', earlier, MEMBERS));
    const sizes = sizesOf(targets);
    targets.forEach((target, member) => {
      const rivals = target.flatMap(
        ({ topicId }) => topics.find(({ id }) => id === topicId).subscribers,
      );
      t.true(rivals.every((rival) => sizes[member] - sizes[rival] <= 1));
    });
    t.deepEqual(run('uniform', topics, MEMBERS, targets), targets);
  });
  fc.assert(property, { seed: 3, numRuns: 300 });
});

test('sticky shares 10,000 partitions evenly among 1,000 members', (t) => {
  const sizes = sizesOf(run('uniform', topicsOf(Array(100).fill(100), 1000), 1000));
  t.deepEqual(new Set(sizes), new Set([10]));
});
