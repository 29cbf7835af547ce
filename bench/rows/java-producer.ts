/** What a user of Kafka's Java client sees: its `ProducerPerformance`, idempotent as by default. */
import assert from 'node:assert/strict';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { runKafkaTool } from '../../test/interop/peers/kafka.ts';
import { Topic } from '../topic.ts';
import { shapes, warmUpWith } from './pre-encoded.ts';
import { brokerCosts, type Row } from './row.ts';

const KiB = 1024;
const MiB = 1024 * KiB;

/** What Kafka's own script gives the tool. */
const TOOL_JVM = ['-Xmx512M'];

/**
 * The tool runs for a count of records, which `nominalRate` sets. Its steady state begins when the
 * warm-up's last record is buffered, so a large buffer would count against it.
 */
const loads = {
  chatty: { nominalRate: 8_000, batchBytes: 0, bufferBytes: 256 * KiB },
  wide: { nominalRate: 120_000, batchBytes: 1200, bufferBytes: 2 * MiB },
  bulk: { nominalRate: 80_000, batchBytes: 256 * KiB, bufferBytes: 8 * MiB },
};

function row(name: keyof typeof loads): Row {
  const { partitions, recordBytes } = shapes[name];
  const { nominalRate, batchBytes, bufferBytes } = loads[name];
  const properties = ['acks=all', `batch.size=${batchBytes}`, `buffer.memory=${bufferBytes}`];
  return {
    name: `java-${name}`,
    description: `ProducerPerformance, partitions ${partitions}, records of ${recordBytes} B, ${properties.join(' ')}`,
    systems: ['keelson-kafka', 'kafka-default', 'kafka-tuned'],
    needsJava: true,
    warmUp: warmUpWith(shapes[name]),

    async run(round) {
      const { cluster, seconds } = round;
      const topic = await new Topic(cluster, partitions).create();
      // With `--record-size`, the tool would spend its time drawing random bytes.
      const value = Buffer.alloc(recordBytes, 'abcdefghijklmnopqrstuvwxyz');
      const payloadFile = join(cluster.folder, 'payload');
      await writeFile(payloadFile, value);
      const warmUpCount = Math.ceil((nominalRate * seconds) / 2);
      const recordCount = 3 * warmUpCount;
      const args = [
        `--bootstrap-server=${cluster.brokers.map(({ kafka }) => kafka).join()}`,
        `--topic=${topic.name}`,
        `--payload-file=${payloadFile}`,
        `--num-records=${recordCount}`,
        `--warmup-records=${warmUpCount}`,
        '--throughput=-1',
        '--command-property',
        ...properties,
      ];

      let output = '';
      const interval = await round.measure(async () => {
        output = await runKafkaTool('org.apache.kafka.tools.ProducerPerformance', args, TOOL_JVM);
      });
      assert.match(output, new RegExp(`^${recordCount} records sent, .* 99th`, 'm'));
      const rate = Number(/steady state records sent, ([\d.]+) records\/sec/.exec(output)?.[1]);
      assert(rate > 0, `Found no rate in: ${output}`);
      const endOffsets = await topic.endOffsets();
      const storedCount = endOffsets.reduce((sum, offset) => sum + offset);
      assert.equal(storedCount, recordCount);
      await topic.expect(endOffsets, () => value);
      await topic.delete();
      return {
        ...(name === 'bulk' ? { 'MB/s': (rate * recordBytes) / 1e6 } : { 'records/s': rate }),
        ...brokerCosts(interval, recordCount),
      };
    },
  };
}

export const javaProducerRows: readonly Row[] = [row('chatty'), row('wide'), row('bulk')];
