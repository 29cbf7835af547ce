import test from 'ava';
import { unwrap } from '../../src/model/errors.ts';
import { decodeBatch } from '../../src/model/records.ts';
import { foldersOf, move, moved, placementOf, writeSteadily } from '../support/moves.ts';
import { createPartition, scenario } from '../support/scenario.ts';

const TIMEOUT_MS = 10_000;
const KiB = 1024;

/** Nodes 4 to 8 hold the data, so that they can fail without taking the quorum along. */
const apart = { observers: 5 };
const own = { fromFollower: true, forward: false };

const throttle = async (cluster, rates) =>
  unwrap(await placementOf(cluster).throttleMoves(rates, TIMEOUT_MS));

async function fill(topic, kibibytes) {
  for (let done = 0; done < kibibytes; done += 4) {
    unwrap(await topic.append(topic.leader, 'x'.repeat(4 * KiB)));
  }
}

test('a partition moves to other brokers under load, with no failed write', (t) =>
  scenario(t, { observers: 3 }, async (cluster) => {
    const topic = await createPartition(cluster, [1, 2, 3]);
    const finish = writeSteadily(cluster, topic, cluster.node(2));
    await cluster.sleep(100);
    unwrap(await move(cluster, [6, 5, 4]));
    await moved(cluster, topic, [6, 5, 4]);
    const written = await finish();
    t.like(topic.state, { leader: 6, isr: [6, 5, 4] });
    await cluster.sleep(2000);
    t.deepEqual(await topic.values(cluster.node(4), own), written);
    // Segments are written lazily, and at the latest at a stop.
    await Promise.all(cluster.nodes.map((node) => node.stop()));
    t.deepEqual(
      cluster.nodes.map((node) => foldersOf(node).length),
      [0, 0, 0, 1, 1, 1],
    );
  }));

test('a throttle limits the backlog, and neither the writes nor the end of the move', (t) =>
  scenario(t, { observers: 1 }, async (cluster) => {
    const topic = await createPartition(cluster, [1, 2, 3]);
    await fill(topic, 800);
    await throttle(cluster, { sendRate: 100 * KiB });
    const clock = cluster.scheduler.clock();
    const startMs = clock.monotonicMs();
    unwrap(await move(cluster, [1, 2, 4]));
    // Four times the throttle.
    const finish = writeSteadily(cluster, topic, cluster.node(1), 'y'.repeat(4 * KiB));
    await cluster.sleep(500);
    const [progress] = unwrap(await placementOf(cluster).listMoves(TIMEOUT_MS));
    t.like(progress, { from: [1, 2, 3], to: [1, 2, 4], waitsFor: [] });
    t.true(progress.copiedBytes > 0 && progress.copiedBytes < progress.totalBytes - 700 * KiB);
    await moved(cluster, topic, [1, 2, 4]);
    const tookMs = clock.monotonicMs() - startMs;
    // It need not have copied what is uncommitted when it joins.
    t.true(tookMs > 7000 && tookMs < 9500, `${tookMs} ms`);
    t.true((await finish()).length > 600);
  }));

test('the leaders that send to one broker share its rate', (t) =>
  scenario(t, { observers: 1 }, async (cluster) => {
    const topics = [];
    for (const id of [1, 2, 3])
      topics.push(await createPartition(cluster, [id], { name: `t${id}` }));
    for (const topic of topics) await fill(topic, 100);
    await throttle(cluster, { nodeId: 4, receiveRate: 100 * KiB });
    for (const id of [1, 2, 3]) unwrap(await move(cluster, [4], `t${id}`));
    await cluster.sleep(2000);
    t.true(topics.every(({ state }) => state.move));
    await cluster.sleep(2000);
    t.true(topics.every(({ state }) => !state.move && state.leader === 4));
  }));

test('a throttle holds up neither an old replica nor one that writes wait for', (t) =>
  scenario(t, apart, async (cluster) => {
    const topic = await createPartition(cluster, [4, 5, 6]);
    await throttle(cluster, { sendRate: 1, receiveRate: 1 });
    await cluster.node(6).stop();
    await fill(topic, 100);
    unwrap(await move(cluster, [4, 5, 7]));
    await cluster.node(6).start();
    await cluster.until('the old replica is back', () => topic.state.isr.includes(6), 3000);
    t.false(topic.state.isr.includes(7));
    cluster.node(5).crash();
    cluster.node(6).crash();
    await moved(cluster, topic, [4, 5, 7]);
    t.like(await topic.append(cluster.node(4), 'a'), { ok: true });
  }));

test('a move can be redirected and cancelled, which deletes what it had copied', (t) =>
  scenario(t, apart, async (cluster) => {
    const topic = await createPartition(cluster, [4, 5, 6]);
    await fill(topic, 200);
    await throttle(cluster, { sendRate: 20 * KiB });
    unwrap(await move(cluster, [7, 5, 6]));
    await cluster.sleep(1000);
    unwrap(await move(cluster, [4, 5, 8]));
    t.like(topic.state, { replicas: [4, 5, 8, 6], move: { from: [4, 5, 6] } });
    await cluster.sleep(1000);
    unwrap(await move(cluster, undefined));
    t.like(topic.state, { replicas: [4, 5, 6], isr: [4, 5, 6], leaderEpoch: 0, move: undefined });
    t.like(await move(cluster, undefined), { code: 'NO_MOVE_UNDER_WAY' });
    await cluster.sleep(2000);
    t.is(cluster.log.named('log.deleted').length, 2);
    t.deepEqual(
      [7, 8].flatMap((id) => foldersOf(cluster.node(id))),
      [],
    );
  }));

test('a cancellation keeps a new replica for as long as the minimum rests on it', (t) =>
  scenario(t, apart, async (cluster) => {
    const topic = await createPartition(cluster, [4, 5, 6]);
    await cluster.node(8).stop();
    unwrap(await move(cluster, [4, 7, 8]));
    await cluster.until('7 has joined', () => topic.state.isr.includes(7));
    for (const id of [5, 6]) await cluster.node(id).stop();
    unwrap(await move(cluster, undefined));
    unwrap(await topic.append(cluster.node(4), 'a'));
    await cluster.sleep(1000);
    t.like(topic.state, { replicas: [4, 5, 6, 7], isr: [4, 7] });
    t.like(unwrap(await placementOf(cluster).listMoves(TIMEOUT_MS))[0], { waitsFor: [5, 6] });
    await cluster.node(5).start();
    await moved(cluster, topic, [4, 5, 6]);
    t.deepEqual(topic.state.isr, [4, 5]);
  }));

test('a move outlasts the loss of the controller, the leader and the new replica, and keeps its progress', (t) =>
  scenario(t, apart, async (cluster) => {
    const topic = await createPartition(cluster, [4, 5, 6]);
    await fill(topic, 400);
    await throttle(cluster, { sendRate: 40 * KiB });
    unwrap(await move(cluster, [7, 5, 6]));
    await cluster.sleep(6000);
    for (const node of [cluster.controller, cluster.node(4), cluster.node(7)]) node.crash();
    await cluster.node(7).start();
    await cluster.until('7 is ready', () => cluster.node(7).state === 'ready');
    t.true((await topic.held(cluster.node(7))).bytes > 200 * KiB);
    await moved(cluster, topic, [7, 5, 6]);
    t.is(foldersOf(cluster.node(4)).length, 1);
    await cluster.start();
    await cluster.until(
      'the broker that was away has let go',
      () => !foldersOf(cluster.node(4))[0],
    );
    t.is((await topic.values(cluster.node(7), own)).length, 100);
  }));

test('the default minimum follows the replica count once a move has ended', (t) =>
  scenario(t, apart, async (cluster) => {
    const topic = await createPartition(cluster, [4]);
    const append = () => topic.append(cluster.node(4), 'a', { timeoutMs: 1000 });
    for (const id of [5, 6]) await cluster.node(id).stop();
    unwrap(await move(cluster, [4, 5, 6]));
    t.like(await append(), { ok: true });
    await cluster.start();
    await moved(cluster, topic, [4, 5, 6]);
    for (const id of [5, 6]) await cluster.node(id).stop();
    t.like(await append(), { code: 'NOT_ENOUGH_REPLICAS' });
    unwrap(await move(cluster, [4]));
    await moved(cluster, topic, [4]);
    await cluster.until('its leader has heard', () => {
      return !cluster.node(4).operations.cluster.topicsByName.get('topic').partitions[0].move;
    });
    t.like(await append(), { ok: true });
  }));

test('fewer replicas are never the ones that are behind', (t) =>
  scenario(t, apart, async (cluster) => {
    const topic = await createPartition(cluster, [4, 5, 6]);
    await cluster.node(5).stop();
    unwrap(await topic.append(cluster.node(4), 'a'));
    unwrap(await move(cluster, [4, 5]));
    await cluster.sleep(3000);
    t.deepEqual(topic.state.isr, [4, 6]);
    await cluster.start();
    await moved(cluster, topic, [4, 5]);
    t.deepEqual(topic.state.isr, [4, 5]);
  }));

test('a replica that is moved off and back on, and has heard of neither, does not join with its old copy', (t) =>
  scenario(t, apart, async (cluster) => {
    const topic = await createPartition(cluster, [4, 5, 6]);
    unwrap(await topic.append(cluster.node(4), 'a'));
    // It still sends heartbeats and follows its leader.
    const mend = cluster.cut(cluster.nodes.slice(0, 3), [cluster.node(6)]);
    void move(cluster, [4, 5]);
    await moved(cluster, topic, [4, 5]);
    void move(cluster, [4, 5, 6]);
    await cluster.sleep(200);
    unwrap(await topic.append(cluster.node(4), 'b'));
    await cluster.sleep(400);
    t.like(topic.state, { replicas: [4, 5, 6], isr: [4, 5] });
    mend();
    await moved(cluster, topic, [4, 5, 6]);
    t.is(cluster.log.named('log.deleted').length, 1);
    await cluster.sleep(100);
    t.deepEqual(await topic.values(cluster.node(6), own), ['a', 'b']);
  }));

test('a key that was deleted while a replica was moved off does not come back with it', (t) =>
  scenario(t, { ...apart, settings: { 'log.cleaner.backoff.ms': '300' } }, async (cluster) => {
    const settings = {
      'cleanup.policy': 'compact',
      'delete.retention.ms': '0',
      'max.compaction.lag.ms': '500',
    };
    const topic = await createPartition(cluster, [4, 5, 6], { settings });
    const keysOn = async (id) =>
      (await topic.batches(cluster.node(id), own))
        .flatMap(decodeBatch)
        .map(({ key }) => String(key));
    unwrap(await topic.put(cluster.node(4), [['gone', '1']]));
    await cluster.sleep(3000);
    await cluster.node(6).stop();
    unwrap(await move(cluster, [4, 5]));
    unwrap(await topic.put(cluster.node(4), [['gone', null]]));
    unwrap(await topic.put(cluster.node(4), [['kept', '2']]));
    await cluster.sleep(10_000);
    t.deepEqual(await keysOn(4), ['kept']);
    unwrap(await move(cluster, [4, 5, 6]));
    await cluster.start();
    await moved(cluster, topic, [4, 5, 6]);
    t.deepEqual(await keysOn(6), ['kept']);
  }));

test('each bad move is refused by itself, with its cause', (t) =>
  scenario(t, { observers: 1 }, async (cluster) => {
    const topic = await createPartition(cluster, [1, 2], {
      settings: { 'min.insync.replicas': '2' },
    });
    const placement = placementOf(cluster);
    unwrap(await placement.setDraining(4, true, TIMEOUT_MS));
    const targets = [[], [1, 1], [1, 9], [1, 4], [1], [2, 1]];
    const moves = [
      { topic: 'other', partition: 0, replicas: [1] },
      { topic: 'topic', partition: 1, replicas: [1] },
      ...targets.map((replicas) => ({ topic: 'topic', partition: 0, replicas })),
    ];
    const outcomes = unwrap(await placement.move({ moves }, TIMEOUT_MS));
    t.deepEqual(
      outcomes.map(({ message }) => message),
      [
        'There is no topic "other".',
        'Topic "topic" has no partition 1.',
        'The target of topic/0 has no replicas.',
        'The target of topic/0 names a broker twice.',
        'The target of topic/0 names 9, which is not a broker.',
        'The target of topic/0 names 4, which is being drained.',
        'topic/0 cannot go down to 1 replicas while its min.insync.replicas is 2.',
        undefined,
      ],
    );
    t.like(topic.state, { replicas: [2, 1], leader: 1, move: undefined });
    const elect = async () =>
      unwrap(await placement.electLeaders([{ topic: 'topic', partition: 0 }], TIMEOUT_MS))[0]
        .result;
    t.like(await elect(), { ok: true });
    t.is(topic.state.leader, 2);
    t.like(await elect(), { code: 'ELECTION_NOT_NEEDED' });
    await cluster.node(2).stop();
    t.like(await placementOf(cluster).electLeaders(undefined, TIMEOUT_MS), {
      value: [{ result: { code: 'PREFERRED_LEADER_NOT_AVAILABLE' } }],
    });
  }));
