import test from 'ava';
import { unwrap } from '../../src/model/errors.ts';
import { decodeBatch } from '../../src/model/records.ts';
import { findingsOf, move, moved } from '../support/moves.ts';
import { accept, planOf, recoverQuorum, strand } from '../support/recovery.ts';
import { createPartition, scenario } from '../support/scenario.ts';

const TIMEOUT_MS = 10_000;

const apart = { observers: 4 };
const own = { fromFollower: true, forward: false };

const recordsOn = async (topic, node) =>
  (await topic.batches(node, own))
    .flatMap(decodeBatch)
    .map(({ offset, value }) => `${offset}:${value}`);

const inSync = (cluster, topic, count) =>
  cluster.until(
    `${count} are in sync`,
    () => topic.state.isr.length === count && !topic.state.doubted[0],
  );

test('a partition goes on from a stale replica, and those that return drop what was given up', (t) =>
  scenario(t, apart, async (cluster) => {
    const topic = await strand(cluster);
    t.deepEqual(await findingsOf(cluster.node(6)), [
      'partitions-offline',
      'node-down',
      'node-down',
    ]);
    const plan = await planOf(cluster);
    t.like(plan, [{ survivor: 6, endOffset: 1, overruled: [4, 5], isLeading: false }]);
    t.is(topic.state.leader, -1);
    unwrap(await accept(cluster, plan));
    t.like(await accept(cluster, plan), { code: 'RECOVERY_REFUSED' });
    unwrap(await move(cluster, [6, 7, 5]));
    await inSync(cluster, topic, 2);
    unwrap(await topic.append(cluster.node(6), 'x'));

    await cluster.start();
    await moved(cluster, topic, [6, 7, 5]);
    await inSync(cluster, topic, 3);
    await cluster.sleep(100);
    t.deepEqual(await recordsOn(topic, cluster.node(5)), ['0:a', '1:x']);
    t.is(cluster.log.named('replica.overruled').length, 1);
    t.deepEqual(await findingsOf(cluster.node(6)), []);
  }));

test('a plan is refused once an in-sync replica has returned', (t) =>
  scenario(t, apart, async (cluster) => {
    const topic = await strand(cluster);
    const plan = await planOf(cluster);
    await cluster.start();
    t.like(await accept(cluster, plan), { code: 'RECOVERY_REFUSED' });
    t.deepEqual(await topic.values(cluster.node(6)), ['a', 'b', 'c']);
    t.deepEqual(await planOf(cluster), []);
  }));

test('with no replica left, a partition starts again on another broker, past its trimmed offsets', (t) =>
  scenario(t, apart, async (cluster) => {
    const topic = await createPartition(cluster, [4]);
    unwrap(await topic.append(cluster.node(4), ['a', 'b', 'c']));
    unwrap(await topic.trim(cluster.node(4), 2));
    cluster.node(4).crash();
    await cluster.until('it has no leader', () => topic.state.leader === -1);
    const plan = await planOf(cluster);
    t.like(plan, [{ survivor: 1, endOffset: 0, resumeOffset: 2 }]);
    unwrap(await accept(cluster, plan));
    await moved(cluster, topic, [1]);
    unwrap(await topic.append(cluster.node(1), 'x'));
    t.deepEqual(await recordsOn(topic, cluster.node(1)), ['2:x']);
  }));

test('a partition that lost its only journal goes on, and stays going after a power loss', (t) =>
  scenario(t, apart, async (cluster) => {
    const node = cluster.node(4);
    const topic = await createPartition(cluster, [4]);
    unwrap(await topic.append(node, ['a', 'b']));
    await cluster.sleep(2500);
    node.losePower();
    for (const { path } of node.disk.files())
      if (path.startsWith('topics/')) node.disk.remove(path);
    await node.start();
    await cluster.sleep(7000);
    t.deepEqual(await findingsOf(node), ['partitions-halted']);
    const plan = await planOf(cluster);
    t.like(plan, [{ survivor: 4, endOffset: 0, resumeOffset: 2 }]);
    unwrap(await accept(cluster, plan));
    unwrap(await topic.append(node, 'x'));
    node.losePower();
    await cluster.start();
    unwrap(await topic.append(node, 'y'));
    t.deepEqual(await recordsOn(topic, node), ['2:x', '3:y']);
  }));

test('damage that no replica can mend is given up, and nothing else', async (t) => {
  for (const mustReplay of [false, true]) {
    await scenario(t, apart, async (cluster) => {
      const node = cluster.node(4);
      const topic = await createPartition(cluster, [4]);
      for (const value of ['first', 'second', 'third']) unwrap(await topic.append(node, value));
      await node.stop();
      const { path } = node.disk.files().find((file) => /topic-0.*\.log$/.test(file.path));
      node.disk.flipBit(path, node.disk.contentOf(path).indexOf('second'));
      if (mustReplay)
        node.disk.loseState(node.disk.stateKeys().filter((key) => key.includes('checkpoint/')));
      await cluster.start();
      t.like(await topic.fetch(node, 1), { code: 'DATA_DAMAGED' });
      await cluster.sleep(5000);
      t.deepEqual(await findingsOf(node), [mustReplay ? 'partitions-halted' : 'records-damaged']);
      const plan = await planOf(cluster);
      t.like(plan, [{ isLeading: true, damage: [{ baseOffset: 1, endOffset: 2 }] }]);
      unwrap(await accept(cluster, plan));
      await cluster.sleep(3000);
      t.deepEqual(await recordsOn(topic, node), ['0:first', '2:third']);
      t.deepEqual(await findingsOf(node), []);
    });
  }
});

test('one voter takes the quorum over, and the others rejoin as observers if they knew no more', (t) =>
  scenario(t, { observers: 1 }, async (cluster) => {
    const topic = await createPartition(cluster, [1, 2, 3]);
    const [survivor, ...lost] = [
      cluster.controller,
      ...cluster.others(cluster.controller, cluster.node(4)),
    ];
    unwrap(await topic.append(survivor, 'a'));
    t.like(await recoverQuorum(survivor), { code: 'RECOVERY_REFUSED' });
    for (const node of lost) node.crash();
    await cluster.sleep(3000);
    t.deepEqual(await findingsOf(survivor), ['no-controller']);
    unwrap(await recoverQuorum(survivor));
    await cluster.sleep(7000);
    t.true((await findingsOf(cluster.node(4))).includes('partitions-in-doubt'));

    await cluster.start();
    await inSync(cluster, topic, 3);
    unwrap(await topic.append(lost[0], 'b'));
    t.deepEqual(await topic.values(lost[1]), ['a', 'b']);
    t.like(unwrap(await lost[0].operations.describeQuorum(TIMEOUT_MS)), {
      voters: [{ id: survivor.id }],
      observers: { length: 3 },
    });
  }));

test('old voters that went on apart stop when they meet the recovered cluster, and change nothing in it', async (t) => {
  for (let seed = 1; seed <= 3; seed++) {
    const failures = [];
    const onNodeFailure = (error) => failures.push(error.message);
    await scenario(t, { seed, onNodeFailure }, async (cluster) => {
      const [first, second, survivor] = cluster.nodes;
      const topic = await createPartition(cluster, [1, 2, 3]);
      unwrap(await topic.append(first, 'a'));
      const mend = cluster.separate([survivor]);
      await cluster.sleep(5000);
      unwrap(await topic.append(first, 'lost'));
      const lostId = unwrap(await first.operations.newProducerId(TIMEOUT_MS));

      const { placement } = survivor.operations;
      unwrap(await recoverQuorum(survivor));
      await cluster.sleep(8000);
      unwrap(
        await placement.recoverPartitions(
          unwrap(await placement.planRecovery(TIMEOUT_MS)),
          TIMEOUT_MS,
        ),
      );
      const moves = [{ topic: 'topic', partition: 0, replicas: [3] }];
      unwrap(await placement.move({ moves }, TIMEOUT_MS));
      await cluster.sleep(500);
      unwrap(await topic.append(survivor, 'b'));
      t.true(unwrap(await survivor.operations.newProducerId(TIMEOUT_MS)) > lostId);
      const { epoch } = unwrap(await survivor.operations.describeQuorum(TIMEOUT_MS));

      // They hear of the new era, and cannot reach its leader. Still they elect nobody.
      const mendOneWay = cluster.cut([first, second], [survivor]);
      mend();
      await cluster.sleep(3000);
      mendOneWay();
      await cluster.until('both have stopped', () => failures.length === 2);
      for (const message of failures)
        t.regex(message, /forced recovery.*delete the folder "metadata"/);
      t.like(unwrap(await survivor.operations.describeQuorum(TIMEOUT_MS)), { epoch, leaderId: 3 });

      for (const node of [first, second]) node.wipe();
      await cluster.start();
      t.deepEqual(await topic.values(first), ['a', 'b']);
    });
  }
});

test('old voters that have heard of a recovery elect nobody, even with its leader gone', (t) =>
  scenario(t, {}, async (cluster) => {
    const [first, second, survivor] = cluster.nodes;
    for (const node of [first, second]) node.crash();
    await cluster.sleep(2000);
    unwrap(await recoverQuorum(survivor));
    void first.start();
    await cluster.log.next(({ event }) => event === 'quorum.following', TIMEOUT_MS);
    survivor.crash();
    const elections = cluster.log.named('quorum.elected').length;
    await second.start();
    await cluster.sleep(10_000);
    t.is(cluster.log.named('quorum.elected').length, elections);
    await cluster.start();
    t.is(cluster.controller, survivor);
  }));
