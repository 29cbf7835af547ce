import test from 'ava';
import { machines } from '../../src/actors/machines.ts';
import { runCampaign, simulate, summarize } from '../../src/verify/index.ts';
import { findAnomaly } from '../support/find-anomaly.ts';

for (const workload of ['storage', 'groups', 'transactions']) {
  test.serial(`${workload}: two seeds are valid, and one twice gives one history`, async (t) => {
    const runs = [];
    const runSeed = async (seed) => summarize((runs[seed] = await simulate(seed, { workload })));
    const { summaries } = await runCampaign({ workload, seeds: 2, runners: [runSeed] });
    t.deepEqual(
      summaries.map(({ verdict, anomalies }) => [verdict, anomalies]),
      Array.from({ length: 2 }, () => ['valid', []]),
    );
    t.true(JSON.stringify(runs[2]) === JSON.stringify(await simulate(2, { workload })));
  });
}

test.serial('retention by a fast clock removes records too soon', async (t) => {
  const wrapPorts = ({ clock, ...ports }) => ({
    ...ports,
    clock: { ...clock, now: () => clock.now() + 60_000 },
  });
  const settings = { 'retention.ms': '50000', 'segment.bytes': '2048' };
  const plan = { topics: [{ name: 'expiring', partitions: 1, replicas: 3, settings }] };
  const { proof } = await findAnomaly('start-too-high', { workload: 'storage', wrapPorts, plan });
  t.like(proof, [{ outcome: 'ok' }]);
});

const alone = {
  voters: 1,
  observers: 0,
  lastingVoters: [1],
  faults: ['crash', 'pause'],
  concurrency: 1,
};
const single = (...names) => names.map((name) => ({ name, partitions: 1, replicas: 1 }));

test.serial('a coordinator that takes a lapsed member’s commit makes two owners', async (t) => {
  const group = machines.group.provide({ guards: { isFencedCommit: () => false } });
  const plan = { ...alone, topics: single('input') };
  const { proof } = await findAnomaly('two-owners', {
    workload: 'groups',
    machines: { group },
    plan,
  });
  t.like(proof, [{ type: 'own' }]);
});

test.serial('offsets that commit outside their transaction lose an input', async (t) => {
  const storeOffsets = (step) => {
    step.event.request = { ...step.event.request, transaction: undefined };
    machines.group.implementations.actions.storeOffsets(step);
  };
  const group = machines.group.provide({ actions: { storeOffsets } });
  const plan = { ...alone, topics: single('input', 'ledger', 'left', 'right') };
  const options = { workload: 'transactions', machines: { group }, plan };
  t.regex((await findAnomaly('missing-output', options)).explanation, /has no output/);
});
