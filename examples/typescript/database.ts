/**
 * Adds up the topic `sales` by product in a database, with each sale counted exactly once.
 *
 *     node dist/examples/typescript/database.js 127.0.0.1:7090 ./sales-database
 *
 * A transaction in the log cannot cover a database. So the offsets go into the database too, in the
 * same atomic write as the totals, and the consumer starts from there. Any database that has
 * transactions will do. This one is LevelDB.
 */
import { Client, json, text } from 'keelson';
import { Level } from 'level';

const [bootstrap = '127.0.0.1:7090', folder = 'sales-database'] = process.argv.slice(2);
const topic = 'sales';

const stop = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => stop.abort());

await using database = new Level<string, number | undefined>(folder, { valueEncoding: 'json' });
await using client = new Client({ bootstrap });

const { partitions } = await client.describeTopic(topic);
const offsets = await database.getMany(partitions.map(({ partition }) => `offset/${partition}`));

await using consumer = client.consumer({
  partitions: offsets.map((offset, partition) => ({ topic, partition, from: offset ?? 'start' })),
  deserializers: { key: text, value: json<number>() },
  signal: stop.signal,
});

for await (const sales of consumer.batches()) {
  const changes = new Map<string, number>();
  for (const { key: product, value: amount, partition, offset } of sales) {
    const key = `total/${product}`;
    changes.set(key, (changes.get(key) ?? (await database.get(key)) ?? 0) + (amount ?? 0));
    changes.set(`offset/${partition}`, offset + 1);
  }
  const writes = [...changes].map(([key, value]) => ({ type: 'put' as const, key, value }));
  await database.batch(writes, { sync: true });
  console.log(`Stored up to ${consumer.positions.map(({ offset }) => offset).join(' ')}`);
}
