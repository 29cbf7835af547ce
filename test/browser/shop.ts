/** A small shop's topics, groups and transactions, so that every page has something to show. */
import { setTimeout as sleep } from 'node:timers/promises';

const customers = ['ada', 'grace', 'edsger', 'barbara', 'leslie', 'donald', 'frances', 'tony'];
const products = ['anchor', 'compass', 'lantern', 'rope-20m', 'sextant', 'tiller'];

const order = (number) => ({
  key: `${customers[(number * 5) % customers.length]}-${100 + (number % 97)}`,
  value: JSON.stringify({
    id: 104_000 + number,
    product: products[(number * 7) % products.length],
    quantity: 1 + (number % 4),
    total: ((number * 3779) % 24_000) / 100,
    currency: 'EUR',
  }),
  headers: [{ key: 'source', value: number % 3 ? 'web' : 'app' }],
});

const payment = (number) => ({
  topic: 'payments',
  partition: 0,
  key: customers[number % customers.length],
  value: JSON.stringify({ order: 104_000 + number, amount: 12.5 * number, method: 'card' }),
});

/** Writes these records in a transaction, and leaves it open. Gives the function that commits it. */
export async function holdTransaction(client, transactionalId, records) {
  const producer = await client.producer({ transactionalId, transactionTimeoutMs: 600_000 });
  let commit;
  let ended;
  await new Promise((written, reject) => {
    ended = producer.transaction(async (transaction) => {
      for (const record of records) await transaction.send(record);
      await transaction.flush();
      await new Promise((resolve) => written((commit = resolve)));
    });
    ended.catch(reject);
  });
  return () => (commit(), ended);
}

async function abortTransaction(client, transactionalId, records) {
  const commit = await holdTransaction(client, transactionalId, records);
  await client.abortTransaction(transactionalId);
  await commit().catch(() => {});
}

/** `payments/0` holds, in order: 2 committed, 2 aborted, 2 open, 1 committed and 1 plain record. */
export async function stockShop(client) {
  await client.createTopic('orders', { partitions: 6, settings: { 'segment.bytes': '20000' } });
  await client.createTopic('payments', { partitions: 2 });
  await client.createTopic('inventory', {
    partitions: 3,
    settings: { 'cleanup.policy': 'compact' },
  });
  await client.createTopic('page-views', { partitions: 12, replicas: 2 });
  const producer = await client.producer();
  for (let first = 0; first < 3000; first += 300) {
    await Promise.all(
      Array.from({ length: 300 }, (_, at) =>
        producer.send({ topic: 'orders', ...order(first + at) }),
      ),
    );
  }
  await Promise.all(
    products.map((key, at) => producer.send({ topic: 'inventory', key, value: `${40 + at}` })),
  );
  await (
    await holdTransaction(client, 'checkout-1', [payment(1), payment(2)])
  )();
  await abortTransaction(client, 'checkout-2', [payment(3), payment(4)]);
  const commitRefunds = await holdTransaction(client, 'refunds', [payment(5), payment(6)]);
  await (
    await holdTransaction(client, 'checkout-3', [payment(7)])
  )();
  await producer.send(payment(8));
  await client.seekGroup('nightly-report', [{ topic: 'orders', to: 'start' }]);
  return { producer, commitRefunds };
}

/** Keeps orders and page views coming, and groups reading them, until the signal. */
export async function runShop(client, producer, signal) {
  const read = async (group, clientId, topic, pauseMs) => {
    const consumer = client.consumer({
      group,
      clientId,
      topics: [topic],
      autoCommitIntervalMs: 500,
      signal,
    });
    for await (const _ of consumer.batches()) await sleep(pauseMs);
    await consumer.close();
  };
  const write = async () => {
    for (let tick = 0, number = 3000; !signal.aborted; tick++) {
      const busyness = 1.3 + Math.sin(tick / 37) * 0.6 + Math.sin(tick / 11) * 0.25;
      const orders = Array.from({ length: 6 * busyness }, () => ({
        topic: 'orders',
        ...order(number++),
      }));
      const views = Array.from({ length: 250 * busyness }, (_, at) => ({
        topic: 'page-views',
        value: JSON.stringify({ path: `/products/${products[at % products.length]}`, visit: tick }),
      }));
      await Promise.all([...orders, ...views].map((record) => producer.send(record)));
      await sleep(100);
    }
  };
  await Promise.all([
    write(),
    read('fulfilment', 'warehouse-1', 'orders', 900),
    read('fulfilment', 'warehouse-2', 'orders', 2500),
    read('analytics', 'dashboards', 'page-views', 0),
  ]);
}
