import test from 'ava';
import { unwrap } from '../../src/model/errors.ts';
import { createPartition, scenario } from '../support/scenario.ts';

const as = (baseSequence, { id = 7, epoch = 0, ...options } = {}) => ({
  producer: { id, epoch, baseSequence },
  ...options,
});
const offsetOf = async (appending) => unwrap(await appending).baseOffset;

test('the last five batches are remembered, across failover and restart', (t) =>
  scenario(t, {}, async (cluster) => {
    const topic = await createPartition(cluster, [1, 2, 3]);
    for (let sequence = 0; sequence < 6; sequence++) {
      unwrap(await topic.append(cluster.node(1), `v${sequence}`, as(sequence)));
      // Some are in a checkpoint, and the rest only in the log.
      if (sequence === 2) await cluster.sleep(5000);
    }
    const retryAll = async () => {
      for (let sequence = 1; sequence < 6; sequence++) {
        t.is(await offsetOf(topic.append(cluster.node(3), `v${sequence}`, as(sequence))), sequence);
      }
      const forgotten = await topic.append(cluster.node(3), 'v0', as(0));
      t.like(forgotten, { code: 'OUT_OF_ORDER_SEQUENCE', outcome: 'unknown' });
    };
    cluster.node(1).crash();
    await cluster.until('another leads', () => topic.state.leader === 2);
    await retryAll();
    for (const node of cluster.nodes) node.losePower();
    await cluster.start();
    await retryAll();
    t.is((await topic.values(cluster.node(1))).length, 6);
  }));

test('a retry of an uncommitted batch waits for it', (t) =>
  scenario(t, {}, async (cluster) => {
    const leader = cluster.node(1);
    const topic = await createPartition(cluster, [1, 2, 3]);
    const mend = cluster.separate([leader], [cluster.node(3)]);
    const impatient = as(0, { timeoutMs: 200 });
    t.like(await topic.append(leader, 'a', impatient), { code: 'TIMED_OUT', outcome: 'unknown' });
    t.like(await topic.append(leader, 'a', impatient), { code: 'TIMED_OUT', outcome: 'unknown' });
    const retry = topic.append(leader, 'a', as(0));
    mend();
    t.is(await offsetOf(retry), 0);
    t.deepEqual(await topic.values(leader), ['a']);
  }));

test('a batch that was truncated away is forgotten, so its retry is written', (t) =>
  scenario(t, {}, async (cluster) => {
    const [old, next] = cluster.nodes;
    const topic = await createPartition(cluster, [1, 2, 3]);
    unwrap(await topic.append(old, 'a', as(0)));
    const mend = cluster.separate([old]);
    unwrap(await topic.append(old, 'b', as(1, { acks: 'leader' })));
    await cluster.sleep(10_000);
    unwrap(await topic.append(next, 'other'));
    mend();
    await cluster.until('the old leader is back', () => topic.state.leader === 1);
    t.is(await offsetOf(topic.append(old, 'b', as(1))), 2);
    t.deepEqual(await topic.values(old), ['a', 'other', 'b']);
  }));

test('a producer’s second batch cannot overtake its first', (t) =>
  scenario(t, {}, async (cluster) => {
    const topic = await createPartition(cluster, [1, 2, 3]);
    const early = await topic.append(cluster.node(1), 'b', as(1));
    t.like(early, { code: 'OUT_OF_ORDER_SEQUENCE', outcome: 'failed' });
  }));

test('a producer is accepted in mid-sequence once it has expired, or its topic was made anew', (t) =>
  scenario(t, { voters: 1, settings: { 'producer.id.expiration.ms': '1000' } }, async (cluster) => {
    const [node] = cluster.nodes;
    const id = unwrap(await node.operations.newProducerId(1000));
    const topic = await createPartition(cluster, [1]);
    unwrap(await topic.append(node, 'a', as(0, { id })));
    await cluster.sleep(5000);
    unwrap(await topic.append(node, 'other'));
    await cluster.sleep(5000);
    t.like(await topic.append(node, 'b', as(9, { id })), { ok: true });
    unwrap(await node.operations.deleteTopic({ name: 'topic' }, 1000));
    const again = await createPartition(cluster, [1]);
    t.like(await again.append(node, 'c', as(10, { id })), { ok: true });
  }));

test('a retry is found before its expected offset is checked', (t) =>
  scenario(t, { voters: 1 }, async (cluster) => {
    const topic = await createPartition(cluster, [1]);
    for (let attempt = 0; attempt < 2; attempt++) {
      t.is(await offsetOf(topic.append(cluster.node(1), 'a', as(0, { expectedOffset: 0 }))), 0);
    }
  }));

test('an earlier epoch of a producer is fenced, and a later one starts at zero', (t) =>
  scenario(t, { voters: 1 }, async (cluster) => {
    const topic = await createPartition(cluster, [1]);
    const append = (sequence, epoch) => topic.append(cluster.node(1), 'v', as(sequence, { epoch }));
    unwrap(await append(0, 0));
    t.like(await append(1, 1), { code: 'OUT_OF_ORDER_SEQUENCE' });
    unwrap(await append(0, 1));
    t.like(await append(1, 0), { code: 'INVALID_PRODUCER_EPOCH' });
  }));

test('a request counter may skip, but never goes back', (t) =>
  scenario(t, { voters: 1 }, async (cluster) => {
    const topic = await createPartition(cluster, [1]);
    const append = (counter) =>
      topic.append(cluster.node(1), ['x', 'y'], as(counter, { sparseSequence: true }));
    t.deepEqual(
      [await offsetOf(append(3)), await offsetOf(append(4)), await offsetOf(append(9))],
      [0, 2, 4],
    );
    t.is(await offsetOf(append(4)), 2);
    t.like(await append(5), { code: 'OUT_OF_ORDER_SEQUENCE', outcome: 'failed' });
    for (const counter of [10, 11, 12]) unwrap(await append(counter));
    t.like(await append(3), { code: 'OUT_OF_ORDER_SEQUENCE', outcome: 'unknown' });
  }));

test('a jump of the wall clock expires no producer', (t) =>
  scenario(t, { voters: 1 }, async (cluster) => {
    const [node] = cluster.nodes;
    const topic = await createPartition(cluster, [1]);
    unwrap(await topic.append(node, 'a', as(0)));
    node.jumpClock(25 * 3_600_000);
    await cluster.sleep(2500);
    t.is(await offsetOf(topic.append(node, 'a', as(0))), 0);
  }));

test('a new producer cannot start in mid-sequence on a topic that was made anew', (t) =>
  scenario(t, { voters: 1 }, async (cluster) => {
    const [node] = cluster.nodes;
    unwrap(await node.operations.newProducerId(1000));
    await createPartition(cluster, [1]);
    unwrap(await node.operations.deleteTopic({ name: 'topic' }, 1000));
    const topic = await createPartition(cluster, [1]);
    const id = unwrap(await node.operations.newProducerId(1000));
    t.like(await topic.append(node, 'b', as(1, { id })), { code: 'OUT_OF_ORDER_SEQUENCE' });
  }));

test('a leader that lacks replicas does not refuse a retry of a batch that it holds', (t) =>
  scenario(t, { observers: 3 }, async (cluster) => {
    const topic = await createPartition(cluster, [4, 5, 6]);
    unwrap(await topic.append(cluster.node(4), 'a', as(0)));
    cluster.node(4).crash();
    cluster.node(6).crash();
    await cluster.sleep(5000);
    const retry = await topic.append(cluster.node(5), 'a', as(0, { timeoutMs: 500 }));
    t.like(retry, { code: 'TIMED_OUT', outcome: 'unknown' });
  }));

test('nor can it on a trimmed log whose checkpoint was lost, though an old one can', (t) =>
  scenario(t, { voters: 1 }, async (cluster) => {
    const [node] = cluster.nodes;
    const old = unwrap(await node.operations.newProducerId(1000));
    const topic = await createPartition(cluster, [1], { settings: { 'segment.ms': '1000' } });
    unwrap(await topic.append(node, 'a', as(0, { id: old })));
    unwrap(await topic.trim(node, 1));
    await cluster.sleep(5000);
    await node.stop();
    node.disk.loseState(node.disk.stateKeys().filter((key) => key.startsWith('checkpoint/')));
    await cluster.start();
    t.like(await topic.append(node, 'b', as(1, { id: old })), { ok: true });
    const id = unwrap(await node.operations.newProducerId(1000));
    t.like(await topic.append(node, 'c', as(1, { id })), { code: 'OUT_OF_ORDER_SEQUENCE' });
  }));
