import test from 'ava';
import { coordinatorMachine } from '../../src/actors/coordinator/machine.ts';
import { Coordinators } from '../../src/broker/coordinators.ts';
import { Retries } from '../../src/broker/retries.ts';
import { OFFSETS_TOPIC as topic } from '../../src/model/internal-topics.ts';

/** A node that is named as leader, on a log that never commits. */
function cutOffLeader(isSeated) {
  let nowMs = 0;
  const retries = new Retries();
  const node = {
    clock: { monotonicMs: () => nowMs, defer() {} },
    settings: { 'node.id': 1 },
    cluster: { topicsByName: new Map([[topic, { partitions: [{ leader: 1 }] }]]) },
  };
  const options = { node, retries, machine: coordinatorMachine, calls: { serve() {} } };
  const coordinators = new Coordinators(options);
  coordinators.host(topic, () => ({}));
  const stored = { name: { topic, partition: 0 }, startOffset: 0 };
  if (isSeated) coordinators.seat(stored, 1, { endOffset: 0, whenCommitted() {} });
  return {
    call(forward) {
      const results = [];
      const call = { topic, key: 'g', command: Buffer.alloc(0), timeoutMs: 3_600_000, forward };
      coordinators.call(call, ({ code, outcome }) => results.push(`${code} ${outcome}`));
      return results;
    },
    pass(delayMs) {
      nowMs += delayMs;
      coordinators.tick();
      retries.run();
    },
  };
}

for (const [phase, isSeated] of [
  ['serve', false],
  ['finish loading', true],
]) {
  test(`a leader that cannot ${phase} sends a patient caller elsewhere, unless it forwards`, (t) => {
    const leader = cutOffLeader(isSeated);
    const [direct, forwarded] = [leader.call(false), leader.call(true)];
    leader.pass(4900);
    t.deepEqual(direct, []);
    leader.pass(200);
    t.deepEqual([direct, forwarded], [['COORDINATOR_NOT_AVAILABLE failed'], []]);
  });
}
