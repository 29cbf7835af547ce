/** CreateTopics. Unlike Kafka, it returns only when every live broker knows of the topic. */
import { failure, success, type Result } from '../../../model/errors.ts';
import { quote } from '../../../model/ids.ts';
import type { CreateTopic } from '../../../model/operations.ts';
import type { Decoded } from '../codec/schema.ts';
import { errorFields } from '../error-codes.ts';
import { answering, timeoutFor } from '../handler.ts';
import { CreateTopics } from '../messages/topics.ts';
import { changeEach } from '../repeats.ts';
import { describeTopicSettings } from '../setting-descriptions.ts';

type Wanted = Decoded<typeof CreateTopics.request>['topics'][number];

const unlessUnset = (count: number) => (count === -1 ? undefined : count);

const settingsOf = ({ configs }: Wanted) =>
  Object.fromEntries(configs.map(({ name, value }) => [name, value ?? '']));

export const createTopics = answering(CreateTopics, async (request, { operations }) => {
  const { validateOnly, timeoutMs } = request;
  const outcomes = await changeEach(
    request.topics,
    ({ name }) => name,
    async (wanted) => {
      const topic = translate(wanted);
      return topic.ok
        ? operations.createTopic({ ...topic.value, validateOnly }, timeoutFor(timeoutMs))
        : topic;
    },
  );
  const topics = outcomes.map(({ item, result }) => {
    if (!result.ok) return { name: item.name, ...errorFields(result) };
    const { topicId, partitionCount, replicaCount } = result.value;
    return {
      name: item.name,
      topicId,
      numPartitions: partitionCount,
      replicationFactor: replicaCount,
      configs: describeTopicSettings(operations.settings, settingsOf(item), replicaCount),
    };
  });
  return { topics };
});

function translate(wanted: Wanted): Result<CreateTopic> {
  const valueless = wanted.configs.find(({ value }) => value === null);
  if (valueless)
    return failure('INVALID_CONFIG', `The setting ${quote(valueless.name)} has no value.`);
  const partitionCount = unlessUnset(wanted.numPartitions);
  const replicaCount = unlessUnset(wanted.replicationFactor);
  const topic = { name: wanted.name, settings: settingsOf(wanted) };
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
