import { DescribeQuorum } from '../../src/api/kafka/messages/cluster.ts';
import { eventually } from '../waiting.ts';
import { ask, expectNoError } from '../wire/kafka-protocol.ts';
import { brokerById, type Broker, type Cluster } from './cluster.ts';

export function findController(cluster: Cluster): Promise<Broker> {
  const topics = [{ topicName: '__cluster_metadata', partitions: [{ partitionIndex: 0 }] }];
  return eventually('a controller', async () => {
    const reply = await ask(cluster.brokers[0]!, DescribeQuorum, 1, { topics });
    expectNoError(reply);
    const quorum = reply.topics[0]!.partitions[0]!;
    expectNoError(quorum);
    return brokerById(cluster, quorum.leaderId);
  });
}
