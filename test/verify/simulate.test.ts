import test from 'ava';
import { runCampaign, simulate } from '../../src/verify/index.ts';

const kindsOf = ({ anomalies }) => anomalies.map(({ kind }) => kind);

test.serial('two dozen seeds do real work and are valid', async (t) => {
  const { summaries } = await runCampaign({ seeds: 24 });
  t.is(summaries.length, 24);
  t.deepEqual(
    summaries.filter(({ verdict }) => verdict !== 'valid'),
    [],
  );
});

test.serial('one seed twice gives the same history and events, and another does not', async (t) => {
  const trace = async (seed) => {
    const { history, events } = await simulate(seed);
    return JSON.stringify({ history, events });
  };
  const first = await trace(3);
  t.true(first !== (await trace(4)));
  t.true(first === (await trace(3)));
});

test.serial('a journal that is not synced loses acknowledged writes', async (t) => {
  const wrapPorts = (ports) => ({
    ...ports,
    disk: { ...ports.disk, open: (path) => ports.disk.open(path) },
  });
  const found = [];
  for (let seed = 1; seed <= 10 && !found.includes('lost-write'); seed++) {
    found.push(...kindsOf(await simulate(seed, { wrapPorts })));
  }
  t.true(found.includes('lost-write'), `Found only: ${found.join()}`);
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

test.serial('a seed whose faults hit nothing does not count', async (t) => {
  const plan = { faults: ['voter-change'], voters: 1, observers: 0, lastingVoters: [1] };
  const topics = [{ partitions: 1, replicas: 1 }];
  t.like(await simulate(1, { plan: { ...plan, topics } }), { verdict: 'inconclusive', faults: 0 });
});

test('a campaign fails if a rare path never ran', async (t) => {
  const quiet = async (seed) => ({ seed, verdict: 'valid', eventCounts: new Map() });
  t.false((await runCampaign({ seeds: 2, runners: [quiet] })).passed);
});
