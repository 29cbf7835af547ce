/** ElectLeaders. Unlike Kafka, it refuses an unclean election: `keelson cluster recover` shows the loss first. */
import { failure } from '../../../model/errors.ts';
import { NO_NODE } from '../../../model/ids.ts';
import type { Operations } from '../../../model/operations.ts';
import type { NamedPartition } from '../../../model/placement-operations.ts';
import { errorFields } from '../error-codes.ts';
import { answering, timeoutFor } from '../handler.ts';
import { ElectLeaders } from '../messages/placement.ts';
import { byTopicName } from '../named-partitions.ts';

const [PREFERRED, UNCLEAN] = [0, 1];
const ELIGIBLE_LEADERS_NOT_AVAILABLE = 83;

export const electLeaders = answering(ElectLeaders, async (request, { operations }) => {
  const { electionType } = request;
  const named = request.topicPartitions?.flatMap(({ topic, partitions }) =>
    [...new Set(partitions)].map((partition) => ({ topic, partition })),
  );
  const elected =
    electionType === PREFERRED || electionType === UNCLEAN
      ? await operations.placement.electLeaders(
          electionType === PREFERRED ? named : [],
          timeoutFor(request.timeoutMs),
        )
      : failure('INVALID_REQUEST', `There is no election type ${electionType}.`);
  const outcomes = !elected.ok
    ? (named ?? []).map((one) => ({ ...one, error: errorFields(elected) }))
    : electionType === UNCLEAN
      ? refuseUnclean(operations, named)
      : elected.value.map((one) => ({ ...one, error: errorFields(one.result) }));
  const topics = byTopicName(outcomes, ({ partition, error }) => ({
    partitionId: partition,
    ...error,
  }));
  return {
    errorCode: errorFields(elected).errorCode,
    replicaElectionResults: topics.map(({ name, partitions }) => ({
      topic: name,
      partitionResult: partitions,
    })),
  };
});

function refuseUnclean({ cluster }: Operations, named: NamedPartition[] | undefined) {
  const leaderless = () =>
    [...cluster.topicsByName.values()].flatMap(({ name: topic, partitions }) =>
      partitions.flatMap(({ leader }, partition) =>
        leader === NO_NODE ? { topic, partition } : [],
      ),
    );
  return (named ?? leaderless()).map((one) => {
    const state = cluster.topicsByName.get(one.topic)?.partitions[one.partition];
    if (state?.leader === NO_NODE) {
      const errorMessage = 'An unclean election loses records. Use "keelson cluster recover".';
      return { ...one, error: { errorCode: ELIGIBLE_LEADERS_NOT_AVAILABLE, errorMessage } };
    }
    const refusal = state
      ? failure('ELECTION_NOT_NEEDED', 'The partition has a leader.')
      : failure('UNKNOWN_PARTITION', 'There is no such partition.');
    return { ...one, error: errorFields(refusal) };
  });
}
