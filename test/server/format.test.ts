import { cpSync } from 'node:fs';
import test from 'ava';
import { Client } from '../../src/client/index.ts';
import { startNode } from '../../src/server/index.ts';
import { scratchFolder } from '../support/scratch-folder.ts';

test('a node starts on a data folder of format 1, with its topics, groups and transactions', async (t) => {
  const root = scratchFolder(t);
  cpSync(new URL('../../../test/server/format-1', import.meta.url), root, { recursive: true });
  const settings = {
    'log.dirs': root,
    listeners: 'GRPC://:0,PEER://:0,PLAINTEXT://:0,HTTP://:0',
    'offsets.retention.minutes': 2 ** 31 - 1,
    'transactional.id.expiration.ms': Number.MAX_SAFE_INTEGER,
  };
  const node = await startNode({ settings });
  const client = new Client({ bootstrap: node.grpc });
  t.teardown(() => client.close().then(() => node.stop()));
  const read = async (topic) => {
    const shown = [];
    for await (const records of client.read(topic, 0, { until: 'end' })) {
      shown.push(...records.map(({ offset, value }) => `${offset} ${String(value)}`));
    }
    return shown;
  };

  t.deepEqual(
    (await client.listTopics()).map(({ name }) => name),
    ['__consumer_offsets', '__transaction_state', 'orders', 'table'],
  );
  t.deepEqual(await read('table'), ['1 new']);
  t.like(await client.committedOffsets('billing'), [{ topic: 'orders', offset: 2 }]);
  const { producerId } = await client.describeTransaction('job');
  const producer = await client.producer('orders', { transactionalId: 'job' });
  await producer.transaction((transaction) => transaction.send({ value: 'later' }));
  t.like(await client.describeTransaction('job'), { producerId });
  t.deepEqual(await read('orders'), ['1 plain', '2 committed', '8 later']);
});
