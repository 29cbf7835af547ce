import test from 'ava';
import { createActor, createMachine } from 'xstate';
import { ActorWatches, WATCH_LEASE_MS } from '../../src/actors/watches.ts';
import { unwrap } from '../../src/model/errors.ts';
import { consoleOf } from '../support/console-calls.ts';
import { transactionScenario } from '../support/transaction-rig.ts';

test('an actor has an observer only while its watch is read, and watches are bounded', (t) => {
  let nowMs = 0;
  const watches = new ActorWatches({ now: () => nowMs, monotonicMs: () => nowMs });
  const states = { off: { on: { flip: 'on' } }, on: { on: { flip: 'off' } } };
  const actor = createActor(createMachine({ initial: 'off', states })).start();
  watches.created('group', 'g', actor);
  actor.send({ type: 'flip' });
  const steps = unwrap(watches.read({ kind: 'group', id: 'g' }, actor));
  t.deepEqual(steps, []);

  for (const type of ['poke', 'poke', 'flip', 'poke']) actor.send({ type });
  t.like(steps, [
    { event: 'poke', count: 2 },
    { event: 'flip', path: ['on', 'off'] },
    { event: 'poke', count: 1 },
  ]);
  for (let count = 0; count < 500; count++) actor.send({ type: 'flip' });
  t.is(steps.length, 100);

  const read = (id) => watches.read({ kind: 'group', id }, undefined);
  for (let count = 1; count < 64; count++) unwrap(read(`${count}`));
  t.is(read('one more').code, 'OVERLOADED');

  nowMs += WATCH_LEASE_MS;
  watches.tick();
  actor.send({ type: 'unseen' });
  t.is(steps.at(-1).event, 'flip');
  t.true(read('one more').ok);
});

test('another node shows a resting transaction wake and commit, and nothing of its records', (t) =>
  transactionScenario(t, {}, async ({ cluster, job, coordinator, second, a }) => {
    const ask = consoleOf(cluster, second);
    const transaction = () => ask('actor', { kind: 'transaction', name: 'job', partition: 0 });
    const replica = () => ask('actor', { kind: 'replica', name: 'a', partition: 0 });
    await cluster.sleep(30_000);
    t.like(await transaction(), {
      nodeId: coordinator.id,
      state: 'idle.empty',
      isResting: true,
      steps: [],
    });
    t.like(await replica(), { nodeId: a.leader.id, state: 'leader.serving' });

    unwrap(await job.write(a, 'card number'));
    unwrap(await job.end(true));
    await cluster.sleep(2000);
    const watched = [await transaction(), await replica()];
    t.deepEqual(
      watched[0].steps.filter(({ path }) => path.length > 1).map(({ path }) => path.at(-1)),
      ['idle.empty', 'ongoing.open', 'marking.prepareCommit', 'idle.marked', 'idle.completeCommit'],
    );
    t.true(
      watched[1].steps.some(
        ({ event, actions }) => event === 'append' && actions.includes('write'),
      ),
    );
    t.notRegex(JSON.stringify(watched), /card number|Buffer/);

    await t.throwsAsync(ask('actor', { kind: 'transaction', name: 'nobody', partition: 0 }), {
      code: 'UNKNOWN_TRANSACTIONAL_ID',
    });
  }));
