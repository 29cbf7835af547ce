import test from 'ava';
import fc from 'fast-check';
import { findDivergence, positionOf, truncationOffset } from '../../src/replication/epochs.ts';

/** A log as the epoch of each of its offsets. */
const historyOf = (log) => ({
  endOffset: log.length,
  epochs: log.flatMap((epoch, startOffset) =>
    epoch === log[startOffset - 1] ? [] : [{ epoch, startOffset }],
  ),
});

test('a follower truncates to exactly the prefix that it shares with its leader', (t) => {
  // Each epoch's leader starts from a prefix of some earlier log, and adds to it.
  const step = fc.tuple(fc.nat(), fc.nat(8), fc.nat(4));
  fc.assert(
    fc.property(fc.array(step, { minLength: 1, maxLength: 8 }), fc.nat(), (steps, pick) => {
      const logs = [[]];
      steps.forEach(([parent, kept, added], epoch) => {
        logs.push([...logs[parent % logs.length].slice(0, kept), ...Array(added).fill(epoch)]);
      });
      const leader = logs.at(-1);
      let follower = logs[pick % logs.length];
      const differsAt = follower.findIndex((epoch, offset) => epoch !== leader[offset]);
      const shared = differsAt < 0 ? follower.length : differsAt;
      for (;;) {
        const divergence = findDivergence(historyOf(leader), positionOf(historyOf(follower)));
        if (!divergence) break;
        const offset = truncationOffset(historyOf(follower), divergence);
        if (offset >= follower.length) throw new Error('It would diverge for ever.');
        follower = follower.slice(0, offset);
      }
      t.is(follower.length, shared);
    }),
    { seed: 1, numRuns: 2000 },
  );
});
