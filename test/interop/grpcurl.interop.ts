import test from 'ava';
import { call, describeTopic, readPartition, startKeelson } from './keelson-cluster.ts';
import { grpcurl } from './peers/grpcurl.ts';

test('grpcurl, with no proto files, creates, writes and reads through a node that leads nothing (quick)', async (t) => {
  const { nodes } = await startKeelson(t);
  const quorumLeader = async () =>
    (await call(nodes[0], 'ClusterService/DescribeQuorum'))[0].leaderId;
  const leaderId = await quorumLeader();
  const bystander = nodes.find(({ id }) => id !== leaderId);

  // Placement is random, so a topic that falls to the bystander is dropped and made again.
  const topic = 'greetings';
  for (;;) {
    await call(bystander, 'TopicService/CreateTopic', { topic, partitionCount: 1 });
    if ((await describeTopic(bystander, topic)).partitions[0].leader !== bystander.id) break;
    await call(bystander, 'TopicService/DeleteTopic', { topic });
  }

  const records = [{ key: btoa('en'), value: btoa('hello') }, { value: btoa('hallo') }];
  t.like(await call(bystander, 'LogService/Produce', { topic, records }), [
    { results: [{ offset: '0' }, { offset: '1' }], forwarded: true },
  ]);
  t.like(await readPartition(bystander, topic, 0), records);
  t.is(await quorumLeader(), leaderId);
});

test('grpcurl lists the services, checks health and shows why a call failed (quick)', async (t) => {
  const [node] = (await startKeelson(t)).nodes;
  const services = (await grpcurl([node.grpc, 'list'])).split('\n');
  t.deepEqual(
    services.filter((name) => name.startsWith('keelson.')),
    ['Access', 'Cluster', 'Group', 'Log', 'Placement', 'Topic', 'Transaction'].map(
      (name) => `keelson.v1.${name}Service`,
    ),
  );
  t.deepEqual(JSON.parse(await grpcurl([node.grpc, 'grpc.health.v1.Health/Check'])), {
    status: 'SERVING',
  });
  await t.throwsAsync(describeTopic(node, 'absent'), {
    message: /Code: NotFound\s+Message: .*absent/,
  });
});
