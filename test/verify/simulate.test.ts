import test from 'ava';
import { simulate, workloads } from '../../src/verify/index.ts';

for (const workload of Object.keys(workloads)) {
  test.serial(
    `${workload}: a seed does real work, is valid, and goes the same way twice`,
    async (t) => {
      const run = await simulate(2, { workload });
      t.deepEqual([run.verdict, run.anomalies], ['valid', []]);
      t.true(run.acknowledged >= 200 && run.faults >= 8);
      t.true(JSON.stringify(run) === JSON.stringify(await simulate(2, { workload })));
    },
  );
}

const small = { workload: 'register', faults: ['crash', 'pause'] };

test.serial(
  'a seed that is given all of its strikes goes as it did, and otherwise with a jitter',
  async (t) => {
    const run = await simulate(1, small);
    const strikes = run.strikes.map(({ number }) => number);
    const again = await simulate(1, { ...small, strikes });
    t.true(JSON.stringify(again.history) === JSON.stringify(run.history));

    const kept = strikes.slice(1, 3);
    const varied = await simulate(1, { ...small, strikes: kept, jitter: 1 });
    const namesOf = (simulation) =>
      kept.map((one) => simulation.strikes.find(({ number }) => number === one).name);
    t.is(varied.strikes.length, 2);
    t.deepEqual(namesOf(varied), namesOf(run));
    t.notDeepEqual(varied.history[0], run.history[0]);
    t.is(varied.verdict, 'inconclusive');
  },
);

test.serial(
  'duration, concurrency and settings are as asked, and no fault is owed if none is',
  async (t) => {
    const settings = { 'log.segment.bytes': '4096' };
    const run = await simulate(1, {
      ...small,
      faults: [],
      durationMs: 6000,
      concurrency: 2,
      settings,
    });
    t.like(run, { verdict: 'valid', faults: 0, plan: { settings, lossChance: 0 } });
    t.true(run.history.some(({ client }) => client === 'userA_2'));
    const times = run.history
      .filter(({ type }) => type === 'action')
      .map(({ invokedMs }) => invokedMs);
    t.is(Math.round((times.at(-1) - times[0]) / 2000), 3);
  },
);

test.serial('a run that is too short does not count', async (t) => {
  const { verdict, doubt } = await simulate(1, { ...small, durationMs: 100 });
  t.is(verdict, 'inconclusive');
  t.regex(doubt, /too little/);
});

test.serial(
  'a seed that has met its quota goes on until it has done each kind of work',
  async (t) => {
    const workload = { ...workloads.bank, quota: { faults: 0, acknowledged: 1 } };
    t.is((await simulate(1, { workload, faults: [] })).verdict, 'valid');
  },
);

test.serial('a seed whose faults hit nothing does not count', async (t) => {
  const options = {
    ...small,
    faults: ['miss'],
    ownFaults: { miss: () => undefined },
    durationMs: 20_000,
  };
  const { verdict, faults, acknowledged } = await simulate(1, options);
  t.deepEqual([verdict, faults], ['inconclusive', 0]);
  t.true(acknowledged > 300);
});

test.serial('a node that stops with an error makes the seed invalid', async (t) => {
  const wrapPorts = (ports) => ({
    ...ports,
    disk: { ...ports.disk, create: () => Promise.reject(new Error('The disk is full.')) },
  });
  t.like(await simulate(1, { wrapPorts }), {
    verdict: 'invalid',
    anomalies: [{ kind: 'node-failure' }],
  });
});
