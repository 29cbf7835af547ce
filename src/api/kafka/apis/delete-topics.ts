/** DeleteTopics. Unlike Kafka, it returns only when every live broker knows that the topic is gone. */
import { failure } from '../../../model/errors.ts';
import { errorFields, kafkaError } from '../error-codes.ts';
import { answering, timeoutFor } from '../handler.ts';
import { DeleteTopics } from '../messages/topics.ts';
import { changeEach } from '../repeats.ts';

export const deleteTopics = answering(DeleteTopics, async (request, { operations, pace }) => {
  const timeoutMs = timeoutFor(request.timeoutMs);
  const refreshed = await operations.refreshCluster(timeoutMs);
  const wanted = [
    ...request.topicNames.map((name) => ({ name, topicId: '' })),
    ...request.topics,
  ].map((asked) => ({
    ...asked,
    topic: operations.access.findTopic('Delete', asked.name ?? asked.topicId, asked.name === null),
  }));
  const outcomes = await changeEach(
    pace,
    wanted,
    ({ name, topicId }) => JSON.stringify([name, topicId]),
    ({ name, topicId, topic }) => {
      if ((name === null) === (topicId === '')) {
        return failure('INVALID_REQUEST', 'Give either the name of the topic or its id.');
      }
      if (!refreshed.ok) return refreshed;
      if (!topic) return failure('UNKNOWN_TOPIC', 'There is no such topic.');
      if ('ok' in topic) return topic;
      return operations.deleteTopic({ name: topic.name, topicId: topic.id }, timeoutMs);
    },
  );
  const responses = outcomes.map(({ item: { name, topicId, topic }, result }) => {
    if (result.ok && topic && 'id' in topic) return { name: topic.name, topicId: topic.id };
    const isUnknownId = name === null && !result.ok && result.code === 'UNKNOWN_TOPIC';
    return {
      name,
      topicId,
      ...errorFields(result),
      ...(isUnknownId && { errorCode: kafkaError.UNKNOWN_TOPIC_ID }),
    };
  });
  return { responses };
});
