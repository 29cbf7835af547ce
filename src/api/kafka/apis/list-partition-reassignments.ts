/** ListPartitionReassignments. */
import { errorFields } from '../error-codes.ts';
import { answering, timeoutFor } from '../handler.ts';
import { ListPartitionReassignments } from '../messages/placement.ts';
import { byTopicName } from '../named-partitions.ts';

export const listPartitionReassignments = answering(
  ListPartitionReassignments,
  async ({ topics, timeoutMs }, { operations }) => {
    const result = await operations.placement.listMoves(timeoutFor(timeoutMs));
    const asked = new Set(
      topics?.flatMap(({ name, partitionIndexes }) =>
        partitionIndexes.map((at) => `${name}/${at}`),
      ),
    );
    const moves = (result.ok ? result.value : []).filter(
      ({ topic, partition }) => !topics || asked.has(`${topic}/${partition}`),
    );
    return {
      ...errorFields(result),
      topics: byTopicName(moves, ({ partition, from, to }) => {
        const removingReplicas = from.filter((id) => !to.includes(id));
        return {
          partitionIndex: partition,
          replicas: [...to, ...removingReplicas],
          addingReplicas: to.filter((id) => !from.includes(id)),
          removingReplicas,
        };
      }),
    };
  },
);
