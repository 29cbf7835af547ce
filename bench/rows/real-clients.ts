/** A real client writes for a round, and then reads it all back. Kafka's are idempotent unless a row says not. */
import assert from 'node:assert/strict';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { drive, type DriverName } from '../clients/drivers.ts';
import { valueSources } from '../clients/values.ts';
import { Topic } from '../topic.ts';
import { rehearsed, sameClient, type Row, type Work } from './row.ts';

interface Use {
  readonly client: DriverName;
  readonly values: keyof typeof valueSources;
  readonly recordBytes: number;
  readonly partitions: number;
  /** The producer's. */
  readonly settings?: Readonly<Record<string, string>>;
  /** A stub uses a node that does not lead the partition. */
  readonly isForwarded?: boolean;
}

const clientNames: Record<DriverName, string> = {
  java: 'the Java client',
  librdkafka: 'librdkafka, from Python',
  python: 'a Python stub, 100 records a request',
  go: 'a Go stub, 100 records a request',
};

/** The read and its check take about as long again, so the write gets only a part of a round. */
const WRITING_SHARE = 0.5;

const text = { values: 'text', recordBytes: 500, partitions: 6 } as const;
const random = { values: 'random bytes', partitions: 6 } as const;
const codec = (name: string): Use => ({
  client: 'java',
  ...text,
  settings: { 'compression.type': name, 'batch.size': '65536', 'buffer.memory': '4194304' },
});

// oxfmt-ignore
const uses: Record<string, Use> = {
  'java-text': { client: 'java', ...text },
  'java-not-idempotent': { client: 'java', ...text, settings: { 'enable.idempotence': 'false' } },
  'java-gzip': codec('gzip'),
  'java-snappy': codec('snappy'),
  'java-lz4': codec('lz4'),
  'java-zstd': codec('zstd'),
  'java-10b': { client: 'java', ...random, recordBytes: 10, settings: { 'buffer.memory': '4194304' } },
  'java-1mb': { client: 'java', ...random, recordBytes: 1e6 },
  'librdkafka-text': { client: 'librdkafka', ...text, partitions: 13, settings: { 'enable.idempotence': 'true', 'compression.type': 'lz4' } },
  'librdkafka-30kb': { client: 'librdkafka', ...random, recordBytes: 30_000, partitions: 1, settings: { 'enable.idempotence': 'false' } },
  'python-direct': { client: 'python', ...text },
  'python-forwarded': { client: 'python', ...text, isForwarded: true },
  'go-direct': { client: 'go', ...text },
  'go-forwarded': { client: 'go', ...text, isForwarded: true },
};

function row([name, use]: [string, Use]): Row {
  const { client, recordBytes, partitions, settings = {}, isForwarded } = use;
  const isStub = client === 'python' || client === 'go';
  const megabytesPerSecond = ({ count, seconds }: Work) => (count * recordBytes) / 1e6 / seconds;
  const cpuPerRecord = ({ interval, totalCount }: Work) => (interval.cpuSeconds * 1e6) / totalCount;
  return {
    name,
    description: [
      clientNames[client],
      `${recordBytes} B of ${use.values}`,
      `partitions ${partitions}`,
      ...Object.entries(settings).map((pair) => pair.join('=')),
      ...(isStub ? [isForwarded ? 'through a node that forwards' : 'straight to the leader'] : []),
    ].join(', '),
    systems: isStub ? ['keelson-grpc'] : sameClient,
    needsJava: client === 'java',

    async run(round) {
      const { brokers, folder } = round.cluster;
      const topic = await new Topic(round.cluster, partitions).create();
      const source = valueSources[use.values]();
      const values = source.subarray(0, source.length - (source.length % recordBytes));
      const valuesFile = join(folder, 'values');
      await writeFile(valuesFile, values);
      const nodes = topic.leaders.map(
        (leader) =>
          brokers[(brokers.indexOf(leader) + (isForwarded ? 1 : 0)) % brokers.length]!.grpc!,
      );
      const job = { valuesFile, recordBytes, ...(isStub && { nodes }) };

      const writing = { ...round, seconds: round.seconds * WRITING_SHARE };
      const written = await drive(client, writing, topic, { ...job, task: 'produce', settings });
      const count = written.totalCount;
      assert.equal(await topic.recordCount(), count);
      const read = await drive(client, round, topic, { ...job, task: 'consume', count });
      assert.equal(read.count, count);
      await topic.delete();
      return {
        'produce MB/s': megabytesPerSecond(written),
        'consume MB/s': megabytesPerSecond(read),
        'broker CPU µs/record': cpuPerRecord(written),
        'broker CPU µs/record read': cpuPerRecord(read),
      };
    },
  };
}

export const realClientRows: readonly Row[] = Object.entries(uses).map((use) =>
  rehearsed(row(use), 'produce MB/s'),
);
