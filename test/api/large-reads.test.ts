/** Large responses are freed as soon as they have left, which no other reader may notice. */
import { randomBytes } from 'node:crypto';
import test from 'ava';
import { unwrap } from '../../src/model/errors.ts';
import { decodeBatch, splitBatches } from '../../src/model/records.ts';
import { stubAt } from '../support/grpc-stub.ts';
import { kafkaAt, launch, secureNode, signIn } from '../support/secure-node.ts';

/** Ten records to a batch of 200 kB. */
const values = Array.from({ length: 300 }, () => randomBytes(20_000));
const everything = Buffer.concat(values);
const isWhole = (records) => Buffer.concat(records.map(({ value }) => value)).equals(everything);

async function fill(client) {
  await client.createTopic('topic');
  for (let at = 0; at < values.length; at += 10) {
    const records = values.slice(at, at + 10).map((value) => ({ value }));
    await client.append('topic', 0, records);
  }
}

async function fetchAll(kafka) {
  const records = [];
  while (records.length < values.length) {
    const fetched = await kafka.fetch('topic', records.length);
    records.push(...unwrap(splitBatches(fetched.records)).flatMap(decodeBatch));
  }
  return records;
}

for (const [source, cacheBytes] of Object.entries({ memory: 1 << 25, disk: 0 })) {
  const settings = { 'log.cache.bytes': cacheBytes, 'journal.file.bytes': 1 << 20 };

  for (const isSecure of [false, true]) {
    const wire = isSecure ? 'TLS' : 'TCP';

    test(`fetches from ${source} over ${wire} are whole beside ones that stall or leave`, async (t) => {
      const { node, client, admin } = await (isSecure ? secureNode : launch)(t, settings);
      await fill(client(admin));
      const connect = async () => {
        const kafka = await kafkaAt(t, node.kafka, admin?.tls);
        if (admin) await signIn(kafka, 'PLAIN', admin.user, admin.password);
        return kafka;
      };
      const [stalled, leaving, ...others] = await Promise.all([1, 2, 3, 4].map(connect));
      const stall = (kafka) => {
        kafka.wire.pause();
        const limit = { partitionMaxBytes: 2 * everything.length };
        return Promise.all([1, 2, 3].map(() => kafka.fetch('topic', 0, limit)));
      };
      const late = stall(stalled);
      const lost = t.throwsAsync(stall(leaving));
      t.true(isWhole(await fetchAll(others[0])));
      leaving.wire.destroy();
      await lost;
      t.true((await Promise.all(others.map(fetchAll))).every(isWhole));

      stalled.wire.resume();
      for (const { records } of await late) {
        const read = unwrap(splitBatches(records)).flatMap(decodeBatch);
        t.true(read.length > 0 && read.every(({ offset, value }) => value.equals(values[offset])));
      }
    });
  }

  test(`streams from ${source} are whole when a fetch takes many responses`, async (t) => {
    const { node, client } = await launch(t, settings);
    await fill(client());
    const stub = stubAt(t, node.grpc);
    const maxResponseBytes = 150_000;
    const read = async () => {
      const request = { topic: 'topic', stopAtEnd: true, maxResponseBytes };
      return (await stub.read(request).take()).flatMap(({ records }) => records);
    };
    const consume = async () => {
      const stream = stub.stream('Consume');
      const subscription = { maxResponseBytes };
      const seek = [{ topic: 'topic', partition: 0, offset: 0 }];
      stream.call.write({ subscription, seek, creditBytes: 2 * everything.length });
      const records = [];
      while (records.length < values.length) {
        const [{ partitions }] = await stream.take(1);
        records.push(...partitions.flatMap((partition) => partition.records));
      }
      return records;
    };
    t.true((await Promise.all([read(), consume(), read(), consume()])).every(isWhole));
  });
}
