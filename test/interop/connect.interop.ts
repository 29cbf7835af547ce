import { once } from 'node:events';
import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { Client } from '../../src/client/index.ts';
import { textOf } from './deployment/project-files.ts';
import { startKeelson } from './keelson-cluster.ts';
import { startConnectWorker } from './peers/connect.ts';
import { freePorts } from './peers/free-ports.ts';
import { until } from './pipeline.ts';

test('Kafka Connect copies a file through a topic, across the death of its worker and a node', async (t) => {
  const { dir, nodes, bootstrap } = await startKeelson(t);
  const [input, output] = ['input.txt', 'output.txt'].map((name) => join(dir, name));
  for (const file of [input, output]) writeFileSync(file, '');
  const [port] = await freePorts(1);
  const [, guide] = /## Kafka Connect[^]*?```properties\n([^]*?)```/.exec(
    textOf('docs/kafka-compatibility.md'),
  );
  const properties = [
    guide.replace('127.0.0.1:9092', bootstrap).replace(':8083', `:${port}`),
    // These only save time.
    'plugin.discovery=service_load',
    'offset.flush.interval.ms=500',
    'scheduled.rebalance.max.delay.ms=0',
    'consumer.session.timeout.ms=10000',
  ].join('\n');

  let worker = await startConnectWorker(dir, properties);
  t.teardown(() => {
    worker.kill('SIGKILL');
    if (!t.passed) t.log(readFileSync(join(dir, 'connect.log'), 'utf8').slice(-6000));
  });
  const connectors = {
    source: { 'connector.class': 'FileStreamSource', file: input, topic: 'lines' },
    sink: { 'connector.class': 'FileStreamSink', file: output, topics: 'lines' },
  };
  for (const [name, settings] of Object.entries(connectors)) {
    const url = `http://127.0.0.1:${port}/connectors/${name}/config`;
    const headers = { 'content-type': 'application/json' };
    await until(`the ${name} exists`, () =>
      fetch(url, { method: 'PUT', headers, body: JSON.stringify(settings) }).then(
        ({ ok }) => ok,
        () => false,
      ),
    );
  }

  const lines = [];
  // The sink may repeat lines after a crash.
  const copied = () => [...new Set(readFileSync(output, 'utf8').split('\n').filter(Boolean))];
  async function copyMore() {
    const more = Array.from({ length: 500 }, (_, at) => `line ${lines.length + at}`);
    lines.push(...more);
    appendFileSync(input, `${more.join('\n')}\n`);
    await until(`the sink has ${lines.length} lines`, () => copied().length >= lines.length);
  }
  await copyMore();

  const client = new Client({ bootstrap: nodes.map(({ grpc }) => grpc) });
  t.teardown(() => client.close());
  const [{ leader }] = (await client.describeTopic('lines')).partitions;
  process.kill(nodes.find(({ id }) => id === leader).pid, 'SIGKILL');
  await copyMore();

  worker.kill('SIGKILL');
  await once(worker, 'close');
  worker = await startConnectWorker(dir, properties);
  await copyMore();

  const stored = [];
  for await (const records of client.read('lines', 0, { until: 'end' })) {
    stored.push(...records.map(({ value }) => String(value)));
  }
  t.deepEqual(stored, lines);
  t.deepEqual(copied(), lines);
});
