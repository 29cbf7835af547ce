/**
 * Metadata. Unlike Kafka:
 * - A topic that it creates is described in the same reply, ready for writes.
 * - A topic is called unknown only after this node has caught up with the quorum.
 * - The controller that it names is the quorum's leader, where Kafka names a random broker.
 * - It creates no internal topic. FindCoordinator does.
 */
import type { ClusterView, TopicState } from '../../../model/cluster.ts';
import { errorTable } from '../../../model/errors.ts';
import { checkTopicName, NO_NODE } from '../../../model/ids.ts';
import { isInternalTopic } from '../../../model/internal-topics.ts';
import {
  advertisedControllerId,
  describeBroker,
  describePartition,
  reachableBrokers,
  REFRESH_TIMEOUT_MS,
  untilBrokersAreKnown,
} from '../cluster-descriptions.ts';
import type { Decoded, Draft } from '../codec/schema.ts';
import { kafkaError, unknownTopicError } from '../error-codes.ts';
import { answering, DEFAULT_TIMEOUT_MS, type Context } from '../handler.ts';
import { Metadata } from '../messages/cluster.ts';
import { distinct } from '../repeats.ts';
import { authorizedOperations, isTopicRefusal, topicFor, untilRightsAreKnown } from '../rights.ts';

const LOOKUP_BY_ID_SINCE = 12;

type Wanted = NonNullable<Decoded<typeof Metadata.request>['topics']>[number];
type TopicResponse = Draft<typeof Metadata.response>['topics'][number];

export const metadata = answering(Metadata, async (request, context, version) => {
  const { operations, listener } = context;
  const { topics: wanted, allowAutoTopicCreation } = request;
  if (
    version < LOOKUP_BY_ID_SINCE &&
    wanted?.some(({ name, topicId }) => name === null || topicId)
  ) {
    const errorCode = errorTable.INVALID_REQUEST.kafka;
    return {
      brokers: [],
      topics: wanted.map((topic) => ({ ...topic, errorCode, partitions: [] })),
    };
  }
  await untilBrokersAreKnown(context);
  await untilRightsAreKnown(operations);
  const mayCreate = allowAutoTopicCreation && operations.settings['auto.create.topics.enable'];
  // Version 0 has no null, and asks for all topics with an empty list.
  const topics =
    wanted === null || (version === 0 && wanted.length === 0)
      ? [...operations.cluster.topicsByName.values()].map((topic) =>
          describeTopic(operations.cluster, topic, listener),
        )
      : await describeWanted(context, wanted, mayCreate);
  if (request.includeTopicAuthorizedOperations) {
    for (const topic of topics) {
      if (!topic.name || topic.errorCode === errorTable.TOPIC_AUTHORIZATION_FAILED.kafka) continue;
      topic.topicAuthorizedOperations = authorizedOperations(operations, 'topic', topic.name);
    }
  }
  return {
    brokers: reachableBrokers(operations.cluster, listener).map((broker) =>
      describeBroker(broker, listener),
    ),
    clusterId: operations.cluster.clusterId,
    controllerId: advertisedControllerId(context),
    topics,
    clusterAuthorizedOperations: request.includeClusterAuthorizedOperations
      ? authorizedOperations(operations, 'cluster')
      : undefined,
  };
});

async function describeWanted(
  { operations, pace, listener }: Context,
  wanted: readonly Wanted[],
  mayCreate: boolean,
): Promise<TopicResponse[]> {
  /** The topic, the error that refuses it, or undefined. */
  const find = ({ topicId, name }: Wanted) => {
    const found = topicFor(operations, 'Describe', topicId || (name ?? ''), topicId !== '');
    return typeof found !== 'number' || isTopicRefusal(found) ? found : undefined;
  };
  const isCurrent = wanted.every(find) || (await operations.refreshCluster(REFRESH_TIMEOUT_MS)).ok;

  /** Creates the topic if it may, and gives the error to report if it is still missing then. */
  async function tryToProvide({ topicId, name }: Wanted): Promise<number> {
    await pace();
    if (!topicId && checkTopicName(name ?? '')) return errorTable.INVALID_TOPIC.kafka;
    if (!isCurrent) return kafkaError.LEADER_NOT_AVAILABLE;
    if (topicId || !name || !mayCreate || isInternalTopic(name))
      return unknownTopicError(topicId !== '');
    const created = await operations.createTopic({ name, settings: {} }, DEFAULT_TIMEOUT_MS);
    if (created.ok || errorTable[created.code].retriable) return kafkaError.LEADER_NOT_AVAILABLE;
    if (created.code !== 'TOPIC_EXISTS') return errorTable[created.code].kafka;
    await operations.refreshCluster(REFRESH_TIMEOUT_MS);
    return kafkaError.LEADER_NOT_AVAILABLE;
  }

  const descriptions = distinct(wanted, ({ topicId, name }) =>
    topicId ? `#${topicId}` : `=${name}`,
  ).map(async (one) => {
    let found = find(one);
    if (!found) {
      const errorCode = await tryToProvide(one);
      found = find(one) ?? errorCode;
    }
    if (typeof found !== 'number') return describeTopic(operations.cluster, found, listener);
    return {
      errorCode: found,
      name: one.topicId ? null : one.name,
      topicId: one.topicId,
      partitions: [],
    };
  });
  return Promise.all(descriptions);
}

function describeTopic(
  cluster: ClusterView,
  { name, id, partitions }: TopicState,
  listener: string,
): TopicResponse {
  return {
    name,
    topicId: id,
    isInternal: isInternalTopic(name),
    partitions: partitions.map((state, index) => {
      const partition = describePartition(cluster, state, index, listener);
      return partition.leaderId === NO_NODE
        ? { ...partition, errorCode: kafkaError.LEADER_NOT_AVAILABLE }
        : partition;
    }),
  };
}
