import test from 'ava';
import { machines } from '../../src/actors/machines.ts';
import { runCampaign, simulate } from '../../src/verify/index.ts';
import { findAnomaly } from '../support/find-anomaly.ts';

test.serial('eight seeds do real work and are valid', async (t) => {
  const { summaries } = await runCampaign({ seeds: 8 });
  t.is(summaries.length, 8);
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

test.serial('a journal with its sync taken out is caught', async (t) => {
  const wrapPorts = ({ disk, ...ports }) => ({
    ...ports,
    disk: { ...disk, open: (path) => disk.open(path) },
  });
  const { explanation } = await findAnomaly('node-failure', { wrapPorts });
  t.regex(explanation, /journal\.damaged/);
});

// Recovery notices the holes that the last bug leaves. This one leaves none, so only a client can tell.
test.serial('a journal that acknowledges before it syncs loses writes', async (t) => {
  const wrapPorts = ({ disk, ...ports }) => {
    let written = Promise.resolve();
    const writeBehind = (file) => ({
      ...file,
      async write(position, pieces) {
        const bytes = Buffer.concat(pieces);
        const due = new Promise((resolve) => ports.clock.setTimeout(resolve, 50));
        written = Promise.all([written, due]).then(() => file.write(position, [bytes]));
      },
      close: () => written.then(() => file.close()),
    });
    const open = async (path, options) => {
      const file = await disk.open(path, options);
      return file && options?.durable && path.startsWith('topics/') ? writeBehind(file) : file;
    };
    return { ...ports, disk: { ...disk, open } };
  };
  const plan = { faults: ['power-loss-all'], concurrency: 1, settings: {} };
  const { proof } = await findAnomaly('lost-write', { wrapPorts, plan });
  t.like(proof, [{ outcome: 'ok' }, { type: 'final-read' }]);
});

test.serial('a leader that takes a retry for a new batch writes it twice', async (t) => {
  const guards = { isRetry: () => false, breaksSequence: () => false };
  const options = { machines: { replica: machines.replica.provide({ guards }) } };
  t.like(await findAnomaly('duplicate', options), { proof: [{ type: 'append' }] });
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
  const alone = {
    voters: 1,
    observers: 0,
    topics: [{ name: 'topic', partitions: 1, replicas: 1 }],
  };
  const plan = {
    ...alone,
    faults: ['voter-change'],
    lastingVoters: [1],
    concurrency: 1,
    settings: {},
  };
  t.like(await simulate(1, { plan }), { verdict: 'inconclusive', faults: 0 });
});

test('a campaign fails if a rare path never ran', async (t) => {
  const quiet = async (seed) => ({ seed, verdict: 'valid', eventCounts: new Map() });
  t.false((await runCampaign({ seeds: 2, runners: [quiet] })).passed);
});
