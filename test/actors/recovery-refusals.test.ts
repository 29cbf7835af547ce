import test from 'ava';
import { unwrap } from '../../src/model/errors.ts';
import { foldersOf, move, moved } from '../support/moves.ts';
import { accept, planOf, recoverQuorum, strand } from '../support/recovery.ts';
import { createPartition, scenario } from '../support/scenario.ts';

const TIMEOUT_MS = 10_000;

const copyOf = async (node) => unwrap(await node.operations.placement.describeMetadataCopy());

test('a node that hears a majority of voters does not take the quorum over', (t) =>
  scenario(t, { observers: 1 }, async (cluster) => {
    const [first, second, third, observer] = cluster.nodes;
    third.crash();
    await cluster.sleep(3000);
    cluster.cut([first], [second]);
    cluster.cut([second], [first]);
    await cluster.sleep(5000);
    t.regex((await recoverQuorum(observer)).message, /hears a majority/);
    t.is(cluster.log.named('quorum.recovered').length, 0);
  }));

test('a node does not take the quorum over while it hears one with more metadata', (t) =>
  scenario(t, { observers: 1 }, async (cluster) => {
    const [first, second, behind, ahead] = cluster.nodes;
    await behind.stop();
    await cluster.sleep(1000);
    const topic = await createPartition(cluster, [4]);
    unwrap(await topic.append(ahead, 'a'));
    for (const node of [first, second]) node.crash();
    await behind.start();
    await cluster.sleep(3000);
    t.regex((await recoverQuorum(behind)).message, /node 4 runs and has more metadata/);
    unwrap(await recoverQuorum(ahead));
    await cluster.until('it has caught up', () => behind.state === 'ready');
    t.deepEqual(await topic.values(behind), ['a']);
  }));

test('voters that a broken-off recovery has barred from standing can be recovered', (t) =>
  scenario(t, {}, async (cluster) => {
    const [first, second, survivor] = cluster.nodes;
    for (const node of [first, second]) node.crash();
    await cluster.sleep(2000);
    void recoverQuorum(survivor);
    await cluster.log.next(({ event }) => event === 'quorum.elected', TIMEOUT_MS);
    survivor.losePower();
    await Promise.all(cluster.nodes.map((node) => node.start()));
    await cluster.sleep(5000);
    const copies = await Promise.all(cluster.nodes.map(copyOf));
    for (const copy of copies) t.like(copy, { hasController: false, isVoter: false });
    const [best] = copies.toSorted((a, b) => b.epoch - a.epoch || b.endOffset - a.endOffset);
    unwrap(await recoverQuorum(cluster.node(best.nodeId)));
    await cluster.start();
    t.is(cluster.controller.id, best.nodeId);
  }));

test('two recoveries from like copies give out neither a leader epoch nor a producer id twice', (t) =>
  scenario(t, {}, async (cluster) => {
    const topic = await createPartition(cluster, [1, 2, 3]);
    for (const node of cluster.nodes) node.crash();
    const given = [];
    for (const node of cluster.nodes.slice(1)) {
      await node.start();
      await cluster.sleep(2000);
      unwrap(await recoverQuorum(node));
      await cluster.sleep(1000);
      given.push([
        topic.state.leaderEpoch,
        unwrap(await node.operations.newProducerId(TIMEOUT_MS)),
      ]);
      node.crash();
    }
    t.true(Math.abs(given[0][0] - given[1][0]) > 100);
    t.true(Math.abs(given[0][1] - given[1][1]) > 1_000_000);
  }));

test('a node that knew of lost changes rejoins with its records, once its metadata is deleted', (t) => {
  const failures = [];
  return scenario(t, { onNodeFailure: (error) => failures.push(error) }, async (cluster) => {
    const [first, second, survivor] = cluster.nodes;
    const topic = await createPartition(cluster, [1]);
    await survivor.stop();
    await cluster.sleep(1000);
    unwrap(await topic.append(first, 'a'));
    const more = { name: 'topic', partitionCount: 2, assignments: [[1]] };
    unwrap(await first.operations.addPartitions(more, TIMEOUT_MS));
    unwrap(await topic.append(first, 'lost', { partition: 1 }));
    second.crash();
    await first.stop();
    await survivor.start();
    await cluster.sleep(2000);
    unwrap(await recoverQuorum(survivor));
    await first.start();
    await cluster.until('it has stopped', () => failures.length === 1);
    t.regex(failures[0].message, /delete the folder "metadata"/);
    for (const { path } of first.disk.files())
      if (path.startsWith('metadata/')) first.disk.remove(path);
    await first.start();
    await cluster.until('it has rejoined', () => first.state === 'ready');
    t.deepEqual(await topic.values(survivor), ['a']);

    // The partition that was lost with those changes left a log, whose epoch is not used again.
    unwrap(await first.operations.addPartitions(more, TIMEOUT_MS));
    unwrap(await topic.append(first, 'b', { partition: 1 }));
    t.is(failures.length, 1);
  });
});

test('a plan is refused once a replica has returned with more, or if it was altered', (t) =>
  scenario(t, { observers: 4 }, async (cluster) => {
    const topic = await createPartition(cluster, [4, 5, 6, 7]);
    for (const [value, id] of [
      ['a', 7],
      ['b', 6],
    ]) {
      unwrap(await topic.append(cluster.node(4), value));
      await cluster.node(id).stop();
    }
    for (const id of [4, 5]) cluster.node(id).crash();
    await cluster.node(7).start();
    await cluster.sleep(1000);
    const plan = await planOf(cluster);
    t.like(plan, [{ survivor: 7, endOffset: 1 }]);
    const altered = [{ ...plan[0], resumeOffset: 2 ** 31 }];
    t.like(await accept(cluster, altered), { code: 'RECOVERY_REFUSED' });
    await cluster.node(6).start();
    await cluster.sleep(1000);
    t.like(await accept(cluster, plan), { code: 'RECOVERY_REFUSED' });
    t.like(await planOf(cluster), [{ survivor: 6, endOffset: 2 }]);
  }));

test('no partition is given up while an in-sync replica runs, fenced', (t) =>
  scenario(t, { observers: 1 }, async (cluster) => {
    const node = cluster.node(4);
    const topic = await createPartition(cluster, [4]);
    unwrap(await topic.append(node, 'a'));
    const { controller } = cluster;
    const [asked] = cluster.others(controller, node);
    cluster.cut([node], [controller]);
    await cluster.until('it has no leader', () => topic.state.leader === -1);
    const plan = await asked.operations.placement.planRecovery(TIMEOUT_MS);
    t.regex(plan.message, /Node 4 runs but is fenced/);
  }));

test('a second recovery uses no offset again that the first had kept', (t) =>
  scenario(t, { observers: 4 }, async (cluster) => {
    const topic = await strand(cluster);
    unwrap(await accept(cluster, await planOf(cluster)));
    cluster.node(6).crash();
    await cluster.until('it has no leader', () => topic.state.leader === -1);
    t.like(await planOf(cluster), [{ endOffset: 0, resumeOffset: 1 }]);
  }));

test('a node keeps a log that a lost move had brought to it', (t) =>
  scenario(t, { observers: 1 }, async (cluster) => {
    const [first, second, survivor, target] = cluster.nodes;
    const topic = await createPartition(cluster, [1]);
    unwrap(await topic.append(first, 'a'));
    await survivor.stop();
    await cluster.sleep(1000);
    unwrap(await move(cluster, [4]));
    await moved(cluster, topic, [4]);
    await cluster.sleep(3000);
    for (const node of [first, second, target]) node.crash();
    await survivor.start();
    await cluster.sleep(2000);
    unwrap(await recoverQuorum(survivor));
    await target.start();
    await cluster.sleep(5000);
    t.is(target.state, 'ready');
    t.is(cluster.log.named('replica.stray').length, 1);
    await target.stop();
    t.is(foldersOf(target).length, 1);
  }));
