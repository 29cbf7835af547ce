import { setTimeout } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import test from 'ava';
import { stubAt } from '../support/grpc-stub.ts';
import { startKeelson } from './keelson-cluster.ts';
import { kafkaClients } from './peers/clients.ts';
import { runKafkaTool } from './peers/kafka.ts';
import { startConsumer } from './running-consumer.ts';

const topic = 'events';
const group = 'readers';
const PARTITIONS = [0, 1, 2, 3];
const WAVE = 50;
const PATIENCE_MS = 90_000;

const quick = new Set(['Java consumer', 'confluent-kafka classic']);

/** A topic that is written in waves, and the group that reads it, as gRPC shows them. */
async function openTopic(t, cluster) {
  let stub = stubAt(t, cluster.nodes[0].grpc);
  await stub.call('CreateTopic', { topic, partitionCount: PARTITIONS.length });
  const describe = () => stub.call('DescribeGroup', { group });
  const written = [];

  /** `look` gets the group's description, which is empty while there is no such group. */
  async function until(what, look) {
    for (const deadlineMs = Date.now() + PATIENCE_MS; ; await setTimeout(100)) {
      const description = await describe().catch(() => ({ members: [], partitions: [] }));
      if (look(description)) return description;
      if (Date.now() > deadlineMs)
        throw new Error(`Never saw ${what}: ${JSON.stringify(description)}`);
    }
  }
  return {
    written,
    until,
    talkTo: (node) => (stub = stubAt(t, node.grpc)),
    async writeWave() {
      const first = written.length / PARTITIONS.length;
      const records = PARTITIONS.flatMap((partition) =>
        Array.from({ length: WAVE }, (_, at) => {
          const [key, value] = [`key-${at}`, `${partition}:${first + at}`];
          written.push([partition, first + at, key, value].join('\t'));
          return { partition, key: Buffer.from(key), value: Buffer.from(value) };
        }),
      );
      const { producerHandle } = await stub.call('OpenProducer', { topic });
      // A write to a leader that is killed has an unknown outcome, and the handle makes a repeat safe.
      const request = { topic, records, producerHandle, sequence: 0 };
      for (const deadline = AbortSignal.timeout(PATIENCE_MS); ; deadline.throwIfAborted()) {
        if ((await stub.call('Produce', request)).failedCount === 0) return;
      }
    },
    untilShared: (count) =>
      until(`${count} members that share the topic`, ({ group: summary, partitions }) => {
        const owners = new Set(partitions.map(({ memberId }) => memberId));
        return summary?.state === 'Stable' && owners.size === count && !owners.has('');
      }),
    untilCommitted: () =>
      until('everything committed', ({ partitions }) =>
        isDeepStrictEqual(
          partitions.map(({ committedOffset }) => committedOffset),
          PARTITIONS.map(() => written.length / PARTITIONS.length),
        ),
      ),
  };
}

for (const [name, client] of Object.entries(kafkaClients)) {
  for (const protocol of client.groupProtocols) {
    const tag = quick.has(`${name} ${protocol}`) ? ' (quick)' : '';

    test(`a ${protocol} group of ${name} consumes everything through a kill of its coordinator${tag}`, async (t) => {
      const cluster = await startKeelson(t);
      const events = await openTopic(t, cluster);
      const command = await client.member(cluster.bootstrap, topic, group, protocol);
      const [stayer, leaver] = [startConsumer(t, command), startConsumer(t, command)];
      const { coordinator, group: summary } = await events.untilShared(2);
      t.is(summary.type, protocol);
      await events.writeWave();
      await events.untilCommitted();

      events.talkTo(cluster.nodes.find(({ id }) => id !== coordinator));
      const writing = events.writeWave();
      process.kill(cluster.nodes.find(({ id }) => id === coordinator).pid, 'SIGKILL');
      await writing;
      await events.writeWave();
      await events.untilCommitted();

      await leaver.leave();
      await events.untilShared(1);
      const readBefore = stayer.lines.length;
      await events.writeWave();
      await events.untilCommitted();
      await stayer.leave();

      t.true(leaver.lines.length > 0);
      t.is(
        stayer.lines.length - readBefore,
        WAVE * PARTITIONS.length,
        'it took over where the other left off',
      );
      const read = new Set([...stayer.lines, ...leaver.lines]);
      t.deepEqual(
        events.written.filter((line) => !read.has(line)),
        [],
      );
      t.is(read.size, events.written.length);
    });
  }
}

for (const protocol of ['classic', 'consumer']) {
  test(`the group tool describes, resets and deletes a ${protocol} group`, async (t) => {
    const cluster = await startKeelson(t);
    const events = await openTopic(t, cluster);
    const tool = (words) =>
      runKafkaTool(
        'org.apache.kafka.tools.consumer.group.ConsumerGroupCommand',
        `--bootstrap-server ${cluster.bootstrap} ${words}`.split(' '),
      );
    const rowsOf = async (words) =>
      (await tool(words))
        .split('\n')
        .filter((line) => line.startsWith(group))
        .map((line) => line.trim().split(/\s+/));
    const lags = async () =>
      (await rowsOf(`--describe --group ${group}`))
        .map((row) => row.slice(1, 6).join(' '))
        .sort((a, b) => a.localeCompare(b));
    const reset = `--reset-offsets --group ${group} --topic ${topic} --to-offset 20 --execute`;
    const join = async () =>
      startConsumer(
        t,
        await kafkaClients['confluent-kafka'].member(cluster.bootstrap, topic, group, protocol),
      );

    const member = await join();
    await events.writeWave();
    await events.untilCommitted();
    t.deepEqual(
      await rowsOf('--list --state --type').then(([row]) => row.map((word) => word.toLowerCase())),
      [group, protocol, 'stable'],
    );
    t.deepEqual(
      await lags(),
      PARTITIONS.map((partition) => `${topic} ${partition} 50 50 0`),
    );
    t.true(
      (await rowsOf(`--describe --group ${group} --members --verbose`))[0].includes(
        `${topic}:0,1,2,3`,
      ),
    );
    t.regex(await tool(reset).catch(String), /can only be reset if the group .* is inactive/);

    await member.leave();
    await tool(reset);
    t.deepEqual(
      await lags(),
      PARTITIONS.map((partition) => `${topic} ${partition} 20 50 30`),
    );
    const next = await join();
    await events.untilCommitted();
    await next.leave();
    t.is(next.lines.length, 30 * PARTITIONS.length);

    await tool(`--delete-offsets --group ${group} --topic ${topic}:0`);
    t.is((await lags()).length, PARTITIONS.length - 1);
    t.regex(await tool(`--delete --group ${group}`), /was successful/);
    t.deepEqual(await rowsOf('--list'), []);
  });
}
