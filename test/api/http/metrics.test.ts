import { get } from 'node:http';
import test from 'ava';
import { survey } from '../../../src/api/http/metrics-survey.ts';
import { Client } from '../../../src/client/index.ts';
import { until } from '../../support/command-line.ts';
import { startPatientCluster } from '../../support/patient-cluster.ts';
import { httpsGet, secureNode } from '../../support/secure-node.ts';
import { createPartition, scenario } from '../../support/scenario.ts';

async function scrape({ http }) {
  const text = await (await fetch(`http://${http}/metrics`)).text();
  const samples = text.matchAll(/^(keelson_.*) (\S+)$/gm);
  return Object.fromEntries(Array.from(samples, ([, name, value]) => [name, Number(value)]));
}

async function started(t, options) {
  const cluster = await startPatientCluster(options);
  const client = new Client({ bootstrap: cluster.grpc });
  t.teardown(async () => {
    await client.close();
    await cluster.stop();
  });
  return { cluster, client };
}

test('metrics show traffic, lag and open transactions, with a bounded number of series', async (t) => {
  const { cluster, client } = await started(t, { topics: ['events'] });
  await client.append('events', 0, [{ value: 'a' }, { value: 'b' }, { value: 'c' }]);
  const odd = 'a "quoted"\nname\\';
  const reset = (group, offset) =>
    client.seekGroup(group, [{ topic: 'events', partition: 0, to: offset }]);
  await Promise.all(Array.from({ length: 120 }, (_, at) => reset(`group-${at}`, 2)));
  await reset(odd, 0);
  await client.createTopic('held');
  const producer = await client.producer({ transactionalId: 'open' });
  const samples = await producer.transaction(async (transaction) => {
    await transaction.send({ topic: 'held', value: 'x' });
    await transaction.flush();
    return scrape(cluster.node(1));
  });
  t.like(samples, {
    keelson_appended_records_total: 4,
    keelson_append_seconds_count: 2,
    'keelson_append_seconds_bucket{le="+Inf"}': 2,
    'keelson_topic_led_offsets{topic="events"}': 3,
    'keelson_group_lag_offsets{group="a \\"quoted\\"\\nname\\\\"}': 3,
    keelson_groups: 121,
    keelson_open_transactions: 1,
    keelson_elections_total: 1,
    keelson_is_controller: 1,
  });
  t.true(samples.keelson_sync_seconds_count >= 2);
  t.is(Object.keys(samples).filter((name) => name.startsWith('keelson_group_lag')).length, 100);
});

test('a lost node shows in the metrics, and is ready again only once it is in sync', async (t) => {
  const { cluster, client } = await started(t, {
    nodes: 3,
    topics: [{ name: 'events', partitions: 3 }],
  });
  const [first, , third] = cluster.nodes;
  const readiness = async ({ http }) => (await fetch(`http://${http}/readyz`)).status;
  await third.stop();
  await until(async () => (await scrape(first)).keelson_under_replicated_partitions === 3);
  t.like(await scrape(first), {
    'keelson_brokers{state="fenced"}': 1,
    keelson_under_min_isr_partitions: 0,
  });

  await third.start();
  await until(async () => (await readiness(third)) === 200);
  const { partitions } = await client.describeTopic('events');
  t.deepEqual(
    partitions.map(({ isr }) => isr.length),
    [3, 3, 3],
  );

  const stopping = third.stop();
  const answer = await fetch(`http://${third.http}/readyz`).then(
    ({ status }) => status,
    () => 503,
  );
  t.is(answer, 503);
  await stopping;
});

test('a group with an offline partition has no lag, rather than a smaller one', (t) =>
  scenario(t, { seed: 1, voters: 3 }, async (cluster) => {
    const client = cluster.client();
    await createPartition(cluster, [3], { name: 'lone' });
    await client.append('lone', 0, [{ value: 'a' }]);
    await client.commitOffsets('g', [{ topic: 'lone', partition: 0, offset: 0 }]);
    const lagsOn = async (nodes) => {
      const all = nodes.map(({ operations }) => survey(operations, cluster.scheduler.clock()));
      return (await Promise.all(all)).flatMap(({ groups }) => groups.lags);
    };
    t.deepEqual(await lagsOn(cluster.nodes), [{ groupId: 'g', lag: 1 }]);
    cluster.nodes[2].losePower();
    await cluster.scheduler.sleep(10_000);
    t.deepEqual(await lagsOn(cluster.nodes.slice(0, 2)), []);
  }));

test('another site’s page or name is refused', async (t) => {
  const { cluster } = await started(t, { settings: { 'http.host.names': 'proxy.example' } });
  const { http } = cluster.node(1);
  const statusWith = (headers) =>
    new Promise((resolve) =>
      get(`http://${http}/metrics`, { headers }, (response) =>
        resolve(response.resume().statusCode),
      ),
    );
  t.is(await statusWith({ origin: `http://${http}`, 'sec-fetch-site': 'same-origin' }), 200);
  t.is(await statusWith({ host: 'proxy.example' }), 200);
  t.is(await statusWith({ host: 'other.example' }), 403);
  t.is(await statusWith({ origin: 'http://127.0.0.1:1' }), 403);
  t.is(await statusWith({ origin: 'null' }), 403);
  t.is(await statusWith({ 'sec-fetch-site': 'same-site', 'sec-fetch-dest': 'script' }), 403);
});

test('partitions count for a caller who may describe only the cluster', async (t) => {
  const { node, ca, admin, client, setPassword } = await secureNode(t);
  const root = client(admin);
  await root.createTopic('hidden', { partitions: 3 });
  await setPassword('monitor', 'a long password');
  await root.access.createAcls([
    { principal: 'User:monitor', operation: 'Describe', resourceType: 'cluster' },
  ]);
  const { body } = await httpsGet(node.http, '/metrics', { ca, auth: 'monitor:a long password' });
  t.regex(body, /^keelson_partitions 3$/m);
  t.notRegex(body, /hidden/);
});
