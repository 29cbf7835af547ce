import type { Client } from '../../src/client/index.ts';
import { holdTransaction } from '../../test/browser/shop.ts';

export interface Sizes {
  readonly partitions: number;
  readonly records: number;
}

const SMALL_TOPICS = 60;
const GROUPS = 60;

/**
 * `wide` has the partitions, and a group with an offset in each. `long` has the records in one
 * partition. `merged` has as many again in 64, which one page merges.
 */
export async function stock(client: Client, { partitions, records }: Sizes): Promise<void> {
  await client.createTopic('wide', { partitions });
  await client.createTopic('long');
  await client.createTopic('merged', { partitions: 64 });
  for (let at = 0; at < SMALL_TOPICS; at++) await client.createTopic(`small-${at}`);

  const producer = await client.producer();
  for (const [topic, count] of Object.entries({
    wide: partitions,
    long: records,
    merged: records,
  })) {
    for (let number = 0; number < count; number++) {
      const value = JSON.stringify({ id: number, note: 'x'.repeat(70) });
      const partition = topic === 'wide' ? number : undefined;
      if (!producer.write({ topic, partition, key: `key-${number}.`, value }))
        await producer.ready();
    }
    await producer.flush();
  }

  await client.seekGroup('wide-readers', [{ topic: 'wide', to: 'start' }]);
  for (let at = 0; at < GROUPS; at++)
    await client.seekGroup(`worker-${at}`, [{ topic: 'merged', to: 'start' }]);
  await holdTransaction(client, 'open', [{ topic: 'wide', partition: 0, value: 'open' }]);
}
