import test from 'ava';
import { majorityRule } from '../../src/raft/majority.ts';

const voters = [1, 2, 3].map((id) => ({ id, diskId: `disk-${id}` }));
const rule = majorityRule(voters[0], () => voters);

const leadership = (epochStartOffset, syncedOffset, ...followers) => ({
  epochStartOffset,
  log: { syncedOffset },
  followers: new Map(
    followers.map(([id, synced, diskId = `disk-${id}`]) => [id, { diskId, syncedOffset: synced }]),
  ),
});

test('what a majority has synced commits, with or without the leader', (t) => {
  t.is(rule.committedOffset(leadership(0, 9, [2, 5], [3, 2])), 5);
  t.is(rule.committedOffset(leadership(0, 1, [2, 5], [3, 7])), 5);
});

test('an earlier epoch’s batches commit only behind one of this epoch', (t) => {
  t.is(rule.committedOffset(leadership(5, 6, [2, 5])), 0);
  t.is(rule.committedOffset(leadership(5, 6, [2, 6])), 6);
});

test('observers and wiped voters do not count', (t) => {
  t.is(rule.committedOffset(leadership(0, 9, [4, 9], [2, 9, 'new-disk'])), 0);
});

test('a node with an old seat and a new one counts once, and only with both', (t) => {
  const joint = majorityRule(voters[0], () => [...voters, { id: 3, diskId: 'new-disk' }]);
  t.is(joint.committedOffset(leadership(0, 9, [2, 9])), 9);
  t.is(joint.committedOffset(leadership(0, 9, [3, 9, 'new-disk'])), 0);
  t.is(joint.committedOffset(leadership(0, 9, [3, 9])), 0);
});
