/** DeleteRecords. Unlike Kafka, any broker serves it, and the new start is kept by the quorum. */
import { readError } from '../error-codes.ts';
import { answering, timeoutFor } from '../handler.ts';
import { DeleteRecords } from '../messages/data.ts';
import { askEach } from '../partition-lists.ts';

export const deleteRecords = answering(DeleteRecords, async (request, context, version) => {
  const timeoutMs = timeoutFor(request.timeoutMs);
  const topics = await askEach(
    context,
    request.topics,
    { operation: 'Delete' },
    ({ partitionIndex }) => partitionIndex,
    async (partition, { offset }) => {
      const result = await context.operations.trim({ ...partition, offset }, timeoutMs);
      // A repeat is harmless, so it may fail as a read does.
      return result.ok
        ? { lowWatermark: result.value }
        : { errorCode: readError(result, DeleteRecords, version) };
    },
  );
  return {
    topics: topics.map(({ name, partitions }) => ({
      name,
      partitions: partitions.map((partition) => ({ lowWatermark: -1, ...partition })),
    })),
  };
});
