import test from 'ava';
import { unwrap } from '../../../src/model/errors.ts';
import { TRANSACTIONS_TOPIC } from '../../../src/model/internal-topics.ts';
import { move } from '../../support/moves.ts';
import { accept, planOf } from '../../support/recovery.ts';
import { createPartition, scenario } from '../../support/scenario.ts';
import { committedValues, startProducer } from '../../support/transaction-rig.ts';

const options = { observers: 3, settings: { 'transaction.state.log.num.partitions': '1' } };

test('an id whose state a recovery took back in time fences its old producers, and starts again', async (t) => {
  for (const wasOpen of [false, true]) {
    await scenario(t, options, async (cluster) => {
      const via = cluster.node(1);
      const topic = await createPartition(cluster, [1, 2, 3]);
      const placeState = async (replicas) => {
        unwrap(await move(cluster, replicas, TRANSACTIONS_TOPIC));
        await cluster.until('it has moved', () => !cluster.partition(TRANSACTIONS_TOPIC).move);
      };
      const commit = async (job, value) => {
        unwrap(await job.write(topic, value));
        unwrap(await job.end(true));
      };
      const zombie = await startProducer(via);
      await placeState([4, 5, 6]);
      if (wasOpen) unwrap(await zombie.write(topic, 'aborted'));
      await cluster.node(6).stop();
      const job = await startProducer(via);
      for (const value of 'abcde') await commit(job, value);
      await cluster.sleep(1000);
      for (const id of [4, 5]) cluster.node(id).crash();
      await cluster.node(6).start();
      await cluster.sleep(1000);
      unwrap(await accept(cluster, await planOf(cluster)));
      await placeState([6, 1, 2]);

      t.like(await zombie.enrol(topic), { ok: false, outcome: 'failed' });
      await commit(await startProducer(via), 'f');
      await cluster.sleep(1000);
      t.deepEqual(await committedValues(topic, via), ['a', 'b', 'c', 'd', 'e', 'f']);
    });
  }
});
