import type { Operation, TopicShape } from '../history.ts';
import type { Model } from './model.ts';

type TopicOperation = Extract<Operation, { topic: string }>;
type Topic = TopicShape | null;

/** The errors that say something of the topic, and so are reads of it. */
export const TOPIC_REFUSALS = ['TOPIC_EXISTS', 'UNKNOWN_TOPIC', 'INVALID_PARTITIONS'];

/** The topic after the operation, or the code with which it is refused. */
function apply(topic: Topic, operation: TopicOperation): Topic | string {
  if (operation.type === 'create-topic') {
    const { mark, partitionCount } = operation;
    return topic ? 'TOPIC_EXISTS' : { mark, partitionCount };
  }
  if (!topic) return 'UNKNOWN_TOPIC';
  if (operation.type !== 'add-partitions') return operation.type === 'delete-topic' ? null : topic;
  const { partitionCount } = operation;
  return partitionCount > topic.partitionCount
    ? { ...topic, partitionCount }
    : 'INVALID_PARTITIONS';
}

export const topicModel: Model<Topic, TopicOperation> = {
  initial: null,
  step(topic, operation) {
    const result = apply(topic, operation);
    if (operation.outcome === 'failed') return result === operation.code ? topic : undefined;
    if (typeof result === 'string') return undefined;
    if (operation.type !== 'describe-topic') return result;
    const { mark, partitionCount } = operation.found ?? {};
    return mark === topic?.mark && partitionCount === topic?.partitionCount ? topic : undefined;
  },
  isRead: ({ type, outcome }) => type === 'describe-topic' || outcome === 'failed',
};

export const saysSomething = ({ outcome, code = '' }: TopicOperation): boolean =>
  outcome !== 'failed' || TOPIC_REFUSALS.includes(code);
