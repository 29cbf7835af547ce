import test from 'ava';
import { Pacer } from '../../src/cleaning/pacer.ts';
import { Scheduler } from '../../src/verify/simulator/scheduler.ts';

const SLICE_MS = 0.25;
const SLICE_WORK = 256;
const SLICE_COUNT = 4000;

/** The share of the time that a job of one second gets, on a node that takes a write this often. */
async function shareBeside(writeIntervalMs, earlierWrites = 0) {
  const scheduler = new Scheduler();
  const traffic = () => earlierWrites + Math.floor(scheduler.nowMs / writeIntervalMs);
  const { pace } = new Pacer(scheduler.clock(), traffic);
  const job = async () => {
    await scheduler.sleep(1000);
    const beganMs = scheduler.nowMs;
    for (let slice = 0; slice < SLICE_COUNT; slice++) {
      await scheduler.sleep(SLICE_MS);
      await pace(SLICE_WORK);
    }
    return (SLICE_COUNT * SLICE_MS) / (scheduler.nowMs - beganMs);
  };
  return scheduler.run(job());
}

test('writes from before a job do not hold it up', async (t) => {
  t.is(await shareBeside(Infinity, 1000), 1);
});

test('steady writes leave a job a tenth of the time', async (t) => {
  for (const intervalMs of [0.1, 2, 40]) t.is((await shareBeside(intervalMs)).toFixed(2), '0.10');
});

test('a write a second leaves a job most of the time', async (t) => {
  const share = await shareBeside(1000);
  t.true(share > 0.9 && share < 1, `${share}`);
});
