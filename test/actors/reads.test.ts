import test from 'ava';
import { unwrap } from '../../src/model/errors.ts';
import { encodeBatch } from '../../src/model/records.ts';
import { createPartition, scenario } from '../support/scenario.ts';

test('a search by time begins at the start, even inside a batch', (t) =>
  scenario(t, { voters: 1 }, async (cluster) => {
    const node = cluster.node(1);
    const topic = await createPartition(cluster, [1]);
    for (const times of [[99], [90, 20, 40], [30, 35], [60]]) {
      const records = times.map((timestampMs) => ({
        key: null,
        value: null,
        headers: [],
        timestampMs,
      }));
      unwrap(await topic.append(node, '', { batch: encodeBatch(records) }));
      if (times[0] !== 30) continue;
      unwrap(await node.operations.trim({ topicId: topic.topicId, partition: 0, offset: 2 }, 1000));
      t.like(unwrap(await topic.endOffset(node, { at: 'latestTimestamp' })), { offset: 3 });
    }
    const find = async (at, value?) => unwrap(await topic.endOffset(node, { at, value }));
    t.like(await find('timestamp', 0), { found: true, offset: 2, timestampMs: 20 });
    t.like(await find('timestamp', 50), { found: true, offset: 6, timestampMs: 60 });
    t.like(await find('timestamp', 70), { found: false, offset: 7 });
    t.like(await find('latestTimestamp'), { found: true, offset: 6 });
  }));

test('a replica outside the in-sync set passes committed reads on, since it may lack a marker', (t) =>
  scenario(t, { observers: 3 }, async (cluster) => {
    const topic = await createPartition(cluster, [4, 5, 6]);
    const [leader, behind] = [cluster.node(4), cluster.node(6)];
    await topic.append(leader, 'a');
    await cluster.sleep(100);
    const own = { fromFollower: true, forward: false };
    const committed = { ...own, isolation: 'committed' };
    t.like(await topic.fetch(behind, 0, committed), { ok: true });
    cluster.separate([leader], [behind]);
    await topic.append(leader, 'b');
    await cluster.sleep(100);
    t.deepEqual(topic.state.isr, [4, 5]);
    t.like(await topic.fetch(behind, 0, own), { ok: true });
    t.like(await topic.fetch(behind, 0, committed), { code: 'NOT_LEADER' });
  }));
