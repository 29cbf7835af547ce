/** CreateTopics. Unlike Kafka, it returns only when every live broker knows of the topic. */
import { errorTable, failure, success, type Result } from '../../../model/errors.ts';
import { quote } from '../../../model/ids.ts';
import type { CreateTopic } from '../../../model/operations.ts';
import type { Decoded, Draft } from '../codec/schema.ts';
import { errorFields } from '../error-codes.ts';
import { answering, timeoutFor } from '../handler.ts';
import { CreateTopics } from '../messages/topics.ts';
import { changeEach } from '../repeats.ts';
import { describeTopicSettings } from '../setting-descriptions.ts';

type Wanted = Decoded<typeof CreateTopics.request>['topics'][number];

type Created = Draft<typeof CreateTopics.response>['topics'][number];

const unlessUnset = (count: number) => (count === -1 ? undefined : count);

export const createTopics = answering(CreateTopics, async (request, { operations, pace }) => {
  const { validateOnly, timeoutMs } = request;
  const outcomes = await changeEach(
    pace,
    request.topics,
    ({ name }) => name,
    async (wanted): Promise<Result<Omit<Created, 'name'>>> => {
      const topic = translate(wanted);
      if (!topic.ok) return topic;
      const created = await operations.createTopic(
        { ...topic.value, validateOnly },
        timeoutFor(timeoutMs),
      );
      if (!created.ok) return created;
      const { topicId, partitionCount, replicaCount } = created.value;
      if (!operations.access.permits('DescribeConfigs', 'topic', wanted.name)) {
        return success({
          topicId,
          topicConfigErrorCode: errorTable.TOPIC_AUTHORIZATION_FAILED.kafka,
        });
      }
      const configs = describeTopicSettings(
        operations.settings,
        topic.value.settings,
        replicaCount,
      );
      return success({
        topicId,
        numPartitions: partitionCount,
        replicationFactor: replicaCount,
        configs,
      });
    },
  );
  const topics = outcomes.map(({ item, result }) => ({
    name: item.name,
    ...(result.ok ? result.value : errorFields(result)),
  }));
  return { topics };
});

function translate(wanted: Wanted): Result<CreateTopic> {
  const valueless = wanted.configs.find(({ value }) => value === null);
  if (valueless)
    return failure('INVALID_CONFIG', `The setting ${quote(valueless.name)} has no value.`);
  const partitionCount = unlessUnset(wanted.numPartitions);
  const replicaCount = unlessUnset(wanted.replicationFactor);
  const settings = Object.fromEntries(wanted.configs.map(({ name, value }) => [name, value ?? '']));
  const topic = { name: wanted.name, settings };
  if (wanted.assignments.length === 0) return success({ ...topic, partitionCount, replicaCount });
  if (partitionCount !== undefined || replicaCount !== undefined) {
    return failure('INVALID_REQUEST', 'With a replica assignment, both counts must be -1.');
  }
  const inOrder = wanted.assignments.toSorted(
    (one, other) => one.partitionIndex - other.partitionIndex,
  );
  if (inOrder.some(({ partitionIndex }, index) => partitionIndex !== index)) {
    return failure(
      'INVALID_REPLICA_ASSIGNMENT',
      'The assignment must list each partition once, counting from 0.',
    );
  }
  return success({ ...topic, assignments: inOrder.map(({ brokerIds }) => brokerIds) });
}
