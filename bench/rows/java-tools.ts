/** Kafka's `ProducerPerformance`, idempotent as by default, and then its `ConsumerPerformance`. */
import assert from 'node:assert/strict';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { drive } from '../clients/drivers.ts';
import { addressesOf } from '../systems/cluster.ts';
import { topicWithCoordinator } from './groups.ts';
import { shapes } from './pre-encoded.ts';
import { brokerCosts, rehearsed, sameClient, type Row } from './row.ts';

const KiB = 1024;
const MiB = 1024 * KiB;

/**
 * The tool runs for a count of records, which `nominalRate` sets. Its steady state begins when the
 * warm-up's last record is buffered, so a large buffer would count against it.
 */
const loads = {
  bulk: { nominalRate: 100_000, batchBytes: 256 * KiB, bufferBytes: 8 * MiB },
  chatty: { nominalRate: 7_000, batchBytes: 0, bufferBytes: 256 * KiB },
  wide: { nominalRate: 100_000, batchBytes: 1200, bufferBytes: 2 * MiB },
};

function row(name: keyof typeof loads): Row {
  const { partitions, recordBytes } = shapes[name];
  const { nominalRate, batchBytes, bufferBytes } = loads[name];
  const properties = ['acks=all', `batch.size=${batchBytes}`, `buffer.memory=${bufferBytes}`];
  return {
    name: `tools-${name}`,
    description: `ProducerPerformance and ConsumerPerformance, partitions ${partitions}, records of ${recordBytes} B, ${properties.join(' ')}`,
    systems: sameClient,
    needsJava: true,

    async run(round) {
      const { cluster, seconds } = round;
      const topic = await topicWithCoordinator(cluster, partitions);
      const runTool = (tool: string, ...args: string[]) => {
        const where = [
          `--bootstrap-server=${addressesOf(cluster, 'kafka')}`,
          `--topic=${topic.name}`,
        ];
        const command = [`org.apache.kafka.tools.${tool}`, ...where, ...args];
        return drive('java', round, topic, { task: 'tool', command });
      };
      // With `--record-size`, the tool would spend its time drawing random bytes.
      const value = Buffer.alloc(recordBytes, 'abcdefghijklmnopqrstuvwxyz');
      const payloadFile = join(cluster.folder, 'payload');
      await writeFile(payloadFile, value);
      await topic.writeToEach(() => value);
      const warmUpCount = Math.ceil((nominalRate * seconds) / 3);
      const sentCount = 4 * warmUpCount;
      const written = await runTool(
        'ProducerPerformance',
        `--payload-file=${payloadFile}`,
        `--num-records=${sentCount}`,
        `--warmup-records=${warmUpCount}`,
        '--throughput=-1',
        '--command-property',
        ...properties,
      );
      const writeRate = Number(
        /steady state records sent, ([\d.]+) records\/sec/.exec(written.output!)?.[1],
      );
      assert(writeRate > 0, `Found no rate in: ${written.output}`);
      const storedCount = partitions + sentCount;
      assert.equal(await topic.recordCount(), storedCount);
      await topic.expect(await topic.endOffsets(), () => value);

      const read = await runTool(
        'ConsumerPerformance',
        `--num-records=${storedCount}`,
        `--group=${topic.name}`,
        '--hide-header',
        '--command-property=group.protocol=consumer',
        '--command-property=fetch.max.wait.ms=10',
      );
      // The last is the rate without the time that it took to join.
      const fields = read.output!.split(', ').map(Number);
      assert.equal(fields[4], storedCount, read.output);
      await topic.delete();
      return {
        'produce MB/s': (writeRate * recordBytes) / 1e6,
        'consume MB/s': (fields.at(-1)! * recordBytes) / 1e6,
        ...brokerCosts(written.interval, sentCount),
        'broker CPU µs/record read': (read.interval.cpuSeconds * 1e6) / storedCount,
      };
    },
  };
}

export const javaToolRows: readonly Row[] = (['bulk', 'chatty', 'wide'] as const).map((name) =>
  rehearsed(row(name), 'produce MB/s'),
);
