/** CreatePartitions. Unlike Kafka, it returns only when every live broker knows of the partitions. */
import { errorFields } from '../error-codes.ts';
import { answering, timeoutFor } from '../handler.ts';
import { CreatePartitions } from '../messages/topics.ts';
import { changeEach } from '../repeats.ts';

export const createPartitions = answering(
  CreatePartitions,
  async (request, { operations, pace }) => {
    const { validateOnly, timeoutMs } = request;
    const outcomes = await changeEach(
      pace,
      request.topics,
      ({ name }) => name,
      ({ name, count, assignments }) =>
        operations.addPartitions(
          {
            name,
            partitionCount: count,
            assignments: assignments?.map(({ brokerIds }) => brokerIds),
            validateOnly,
          },
          timeoutFor(timeoutMs),
        ),
    );
    return {
      results: outcomes.map(({ item, result }) => ({ name: item.name, ...errorFields(result) })),
    };
  },
);
