import test from 'ava';
import { scenario } from './scenario.ts';
import { numbered } from './reading.ts';

const settings = {
  'offsets.topic.num.partitions': '1',
  'transaction.state.log.num.partitions': '1',
};

/**
 * A test on the simulator. The topic `input` has the values 0 to before `records` in each of its
 * partitions, ten to a batch, and `output` is empty.
 */
export function clientTest(title, { partitions = 1, records = 0, voters = 1, ...options }, script) {
  test.serial(title, (t) =>
    scenario(
      t,
      { voters, ...options, settings: { ...settings, ...options.settings } },
      async (cluster) => {
        const client = cluster.client();
        await client.createTopic('input', { partitions });
        await client.createTopic('output');
        for (let partition = 0; partition < partitions; partition++) {
          const values = numbered(records);
          while (values.length > 0)
            await client.append(
              'input',
              partition,
              values.splice(0, 10).map((value) => ({ value })),
            );
        }
        await script(t, client, cluster);
      },
    ),
  );
}

export const valuesOf = (records) => records.map(({ value }) => String(value));

/** Polls until it has at least this many records. */
export async function pollFor(consumer, count) {
  const records = [];
  while (records.length < count) {
    const more = await consumer.poll({ timeoutMs: 120_000 });
    if (more.length === 0) throw new Error(`Only ${records.length} of ${count} records came.`);
    records.push(...more);
  }
  return records;
}

export const offsetsOf = async (client, group = 'group') =>
  (await client.committedOffsets(group)).map(({ offset }) => offset);
