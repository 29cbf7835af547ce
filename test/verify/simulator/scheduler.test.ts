import test from 'ava';
import { Scheduler } from '../../../src/verify/simulator/scheduler.ts';
import { seededRandom } from '../../../src/verify/simulator/seeded-random.ts';

test('timers fire in order of time, and then of creation', async (t) => {
  const scheduler = new Scheduler();
  const clock = scheduler.clock();
  const random = seededRandom(1);
  const timers = Array.from({ length: 500 }, (_, id) => ({ id, atMs: random.integer(1, 50) }));
  const fired = [];
  for (const { id, atMs } of timers) {
    clock.setTimeout(() => fired.push({ id, atMs: clock.monotonicMs() }), atMs);
  }
  clock.clearTimeout(clock.setTimeout(() => fired.push('cancelled'), 5));
  await scheduler.run(scheduler.sleep(60));
  t.deepEqual(
    fired,
    timers.toSorted((left, right) => left.atMs - right.atMs),
  );
});

test('promise callbacks finish before the next event, and deferred work comes last', async (t) => {
  const scheduler = new Scheduler();
  const clock = scheduler.clock();
  const order = [];
  const chain = async () => {
    for (let step = 0; step < 100; step++) await Promise.resolve();
    order.push('promises');
  };
  clock.setTimeout(() => {
    clock.defer(() => order.push('deferred'));
    void chain();
  }, 5);
  clock.setTimeout(() => order.push('timer'), 5);
  await scheduler.run(scheduler.sleep(6));
  t.deepEqual(order, ['promises', 'timer', 'deferred']);
});

test('a pause holds events, and a kill drops them', async (t) => {
  const scheduler = new Scheduler();
  const [paused, killed] = [scheduler.clock(), scheduler.clock()];
  const fired = [];
  for (const clock of [paused, killed]) clock.setTimeout(() => fired.push(scheduler.nowMs), 5);
  paused.pause();
  killed.kill();
  scheduler.after(20, () => paused.resume());
  await scheduler.run(scheduler.sleep(30));
  t.deepEqual(fired, [20]);
});

test('a run fails when an event throws, or when its work can never finish', async (t) => {
  const scheduler = new Scheduler();
  await t.throwsAsync(scheduler.run(new Promise(() => {})), { message: /no event is left/ });
  scheduler.after(1, () => {
    throw new Error('broken');
  });
  await t.throwsAsync(scheduler.run(scheduler.sleep(5)), { message: 'broken' });
});
