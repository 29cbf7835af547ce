/** OffsetDelete. */
import { coordinatorError, kafkaError } from '../error-codes.ts';
import { answering, HERE } from '../handler.ts';
import { OffsetDelete } from '../messages/offsets.ts';
import { changeTogether } from '../partition-lists.ts';

export const offsetDelete = answering(
  OffsetDelete,
  async ({ groupId, topics }, { operations }, version) => {
    let errorCode: number = kafkaError.NONE;
    const replies = await changeTogether(
      operations,
      topics,
      { operation: 'Read' },
      async (partitions) => {
        const result = await operations.groups.deleteOffsets({ ...HERE, groupId, partitions });
        errorCode = coordinatorError(result, OffsetDelete, version);
        return (place) =>
          coordinatorError((result.ok && result.value.get(place)) || result, OffsetDelete, version);
      },
    );
    return { errorCode, topics: errorCode === kafkaError.NONE ? replies : [] };
  },
);
