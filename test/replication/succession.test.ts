import test from 'ava';
import { chooseSuccessor } from '../../src/replication/succession.ts';

/** A log with one offset for each epoch listed. */
function standing(nodeId, batchEpochs, fields = {}) {
  const epochs = [...new Set(batchEpochs)].map((epoch) => ({
    epoch,
    startOffset: batchEpochs.indexOf(epoch),
  }));
  const committed = { epoch: -1, endOffset: 0 };
  return {
    nodeId,
    epochs,
    endOffset: batchEpochs.length,
    committed,
    isTailSuspect: false,
    formerIsr: [1, 2, 3],
    ...fields,
  };
}

const suspect = { isTailSuspect: true };

function choose(standings, { isr = [1, 2], doubted = isr, isPatient = false } = {}) {
  const state = { replicas: [1, 2, 3], isr, doubted };
  const { successor, damage } = chooseSuccessor({ state, minimum: 2, standings, isPatient });
  return successor?.nodeId ?? damage ?? 'waits';
}

test('a trusted member leads, even if one in doubt has more', (t) => {
  t.is(choose([standing(1, [0, 0]), standing(2, [0])], { doubted: [1] }), 2);
});

test('among members in doubt the longest log leads, and of equals the one that asks', (t) => {
  t.is(choose([standing(1, [0]), standing(2, [0, 0])]), 2);
  t.is(choose([standing(1, [0]), standing(2, [0])]), 1);
  t.is(choose([standing(1, [0]), standing(2, [0, 0], suspect)]), 2);
});

test('a later epoch on a replica that left the set does not beat what the set committed', (t) => {
  t.is(choose([standing(1, [0, 0]), standing(2, [0, 0]), standing(3, [0, 1, 1])]), 1);
});

test('an absent member is waited for a while, and for good if no write could commit without it', (t) => {
  const heard = [standing(1, [0]), standing(3, [])];
  t.is(choose(heard, { isPatient: true }), 'waits');
  t.is(choose(heard), 1);
  t.is(choose(heard.slice(0, 1)), 'waits');
  heard[0].committed = { epoch: 0, endOffset: 2 };
  t.regex(choose(heard), /from 1 on may be only on node 2/);
});

test('with every member damaged, an outsider leads only if it has all that anyone knows of', (t) => {
  const damaged = [standing(1, [0], suspect), standing(2, [0, 0], suspect)];
  t.regex(choose(damaged), /only on node 3/);
  t.is(choose([...damaged, standing(3, [0, 0, 0])]), 3);
  t.regex(choose([...damaged, standing(3, [0])]), /offsets from 2 on may be lost/);
  const missed = standing(2, [0, 0], { ...suspect, formerIsr: [1, 2] });
  t.regex(choose([damaged[0], missed, standing(3, [0, 0, 0])]), /may be lost/);
  damaged[0].committed = { epoch: 0, endOffset: 5 };
  t.regex(choose([...damaged, standing(3, [0, 0, 0])]), /offsets 3 to 4 were committed/);
});
