import test from 'ava';
import { decodeSnapshot, encodeSnapshot } from '../../src/actors/quorum/snapshot.ts';
import { ClusterImage } from '../../src/metadata/image.ts';
import { newPartition } from '../../src/metadata/partition-rules.ts';
import { decodeRecords, encodeRecords, partitionRecord } from '../../src/metadata/records.ts';
import { unwrap } from '../../src/model/errors.ts';
import { countCheckpoints } from '../support/checkpoint-count.ts';
import { createPartition, scenario } from '../support/scenario.ts';

test('a large image is encoded over several turns, and reads back whole', async (t) => {
  const state = newPartition([1, 2, 3], 2, () => true);
  const records = Array.from({ length: 6000 }, (_, index) =>
    partitionRecord('id', index, { ...state, startOffset: index }),
  );
  const image = new ClusterImage();
  const batch = encodeRecords([{ topic: { id: 'id', name: 'wide' } }, ...records], 0);
  for (const record of decodeRecords(batch)) image.apply(record);
  image.offset = 6001;
  let turns = 0;
  const clock = { defer: (callback) => setImmediate(() => callback(turns++)) };
  const loaded = new ClusterImage();
  loaded.load(decodeSnapshot(await encodeSnapshot(image, [], clock)));
  t.true(turns > 0);
  t.is(loaded.offset, 6001);
  t.is(JSON.stringify([...loaded.topicsById]), JSON.stringify([...image.topicsById]));
});

test('a trickle of writes does not store many producers again and again, and a stop does', (t) => {
  const { checkpoints, wrapPorts } = countCheckpoints();
  return scenario(t, { voters: 1, wrapPorts }, async (cluster) => {
    const [node] = cluster.nodes;
    const topic = await createPartition(cluster, [1]);
    const write = async (id, baseSequence) =>
      unwrap(await topic.append(node, 'v', { producer: { id, epoch: 0, baseSequence } }));
    await Promise.all(Array.from({ length: 1000 }, (_, id) => write(id, 0)));
    for (let sequence = 1; sequence <= 15; sequence++) {
      await write(0, sequence);
      await cluster.sleep(1000);
    }
    t.is(checkpoints(), 1);
    node.crash();
    await cluster.start();
    t.is((await write(999, 0)).baseOffset, 999);
    t.is((await write(0, 15)).baseOffset, 1014);
    await node.stop();
    t.is(checkpoints(), 2);
  });
});
