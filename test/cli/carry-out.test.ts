import test from 'ava';
import { carryOut } from '../../src/cli/placement/carry-out.ts';
import { Client } from '../../src/client/index.ts';
import { startPatientCluster } from '../support/patient-cluster.ts';

test('a topic that is deleted or made again meanwhile does not fail the other moves', async (t) => {
  await using cluster = await startPatientCluster({ nodes: 2 });
  await using client = new Client({ bootstrap: cluster.grpc });
  const plan = [];
  for (const topic of ['early', 'deleted', 'remade', 'kept']) {
    await client.createTopic(topic, { replicas: 1 });
    const [{ replicas: from }] = (await client.describeTopic(topic)).partitions;
    plan.push({ topic, partition: 0, from, to: [3 - from[0]] });
  }
  await client.deleteTopic('early');
  const { placement } = client;
  const listMoves = placement.listMoves.bind(placement);
  placement.listMoves = async () => {
    placement.listMoves = listMoves;
    for (const topic of ['deleted', 'remade']) await client.deleteTopic(topic);
    await client.createTopic('remade', { replicas: 2 });
    return listMoves();
  };

  await carryOut(client, plan, {});
  t.deepEqual((await client.describeTopic('kept')).partitions[0].replicas, plan[3].to);
  const mistake = { topic: 'kept', partition: 1, from: [], to: [1] };
  await t.throwsAsync(carryOut(client, [mistake], {}), { code: 'UNKNOWN_PARTITION' });
});
