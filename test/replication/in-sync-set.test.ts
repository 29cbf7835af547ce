import test from 'ava';
import { InSyncSet } from '../../src/replication/in-sync-set.ts';

const around = {
  nodeId: 1,
  uptimeMs: 0,
  maxLagMs: 10_000,
  sessionTimeoutMs: 2000,
  liveBrokerEpoch: () => 1,
  isReachable: () => true,
  isFull: () => false,
};
const state = (isr, partitionEpoch = 0) => ({
  replicas: [1, 2, 3],
  isr,
  doubted: [],
  leader: 1,
  partitionEpoch,
});
const leadership = (synced, { highWatermark = 0, epochStartOffset = 0, brokerEpoch = 1 } = {}) => ({
  log: { syncedOffset: 100, endOffset: 100 },
  highWatermark,
  epochStartOffset,
  followers: new Map(
    Object.entries(synced).map(([id, syncedOffset]) => [
      Number(id),
      { nodeId: Number(id), syncedOffset, brokerEpoch, isOpen: true },
    ]),
  ),
});

test('a proposed replica is waited for at once, until a later partition epoch', (t) => {
  const set = new InSyncSet(around, state([1, 2]), 2);
  const lead = leadership({ 2: 90, 3: 50 });
  t.is(set.committedOffset(lead), 90);
  t.like(set.review(lead, false), { isr: [1, 2, 3], brokerEpochs: [-1, -1, 1] });
  t.is(set.committedOffset(lead), 50);
  set.update(state([1, 2], 1), 2);
  t.is(set.committedOffset(lead), 90);
});

test('a proposed replica does not count toward the minimum', (t) => {
  const set = new InSyncSet(around, state([1]), 2);
  const lead = leadership({ 2: 90 });
  t.like(set.review(lead, false), { isr: [1, 2] });
  t.is(set.committedOffset(lead), 0);
});

test('a replica proposed for removal is waited for until that commits', (t) => {
  const set = new InSyncSet({ ...around, isReachable: (id) => id !== 3 }, state([1, 2, 3]), 2);
  const lead = leadership({ 2: 90, 3: 50 });
  t.deepEqual(set.review(lead, false).isr, [1, 2]);
  t.is(set.committedOffset(lead), 50);
});

test('a replica joins only past the high watermark and the start of the epoch, as the same process', (t) => {
  const review = (options) =>
    new InSyncSet(around, state([1, 2]), 2).review(leadership({ 2: 90, 3: 50 }, options), false);
  t.is(review({ highWatermark: 51 }), undefined);
  t.is(review({ epochStartOffset: 51 }), undefined);
  t.is(review({ brokerEpoch: 0 }), undefined);
  t.truthy(review({ highWatermark: 50, epochStartOffset: 50 }));
});
