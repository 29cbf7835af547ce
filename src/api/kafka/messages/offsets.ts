/** The messages about a group's committed offsets. */
import {
  bool,
  defineApi,
  int16,
  int32,
  int64,
  listOf,
  string,
  structs,
  uuid,
} from '../codec/schema.ts';
import { errorCode, leaderEpoch, partitionErrors, throttleTimeMs } from './shared-fields.ts';

const topic = { name: string.until(9), topicId: uuid.since(10) };

const commits = (leaderEpochSince: number) =>
  structs({
    partitionIndex: int32,
    committedOffset: int64,
    committedLeaderEpoch: leaderEpoch.since(leaderEpochSince),
    committedMetadata: string.nullable(),
  });

export const OffsetCommit = defineApi({
  name: 'OffsetCommit',
  key: 8,
  versions: [2, 10],
  flexibleSince: 8,
  request: {
    groupId: string,
    generationIdOrMemberEpoch: int32.or(-1),
    memberId: string,
    groupInstanceId: string.nullable().since(7),
    retentionTimeMs: int64.until(4).or(-1),
    topics: structs({ ...topic, partitions: commits(6) }),
  },
  response: {
    throttleTimeMs: throttleTimeMs.since(3),
    topics: structs({ ...topic, partitions: partitionErrors }),
  },
});

export const TxnOffsetCommit = defineApi({
  name: 'TxnOffsetCommit',
  key: 28,
  versions: [0, 5],
  flexibleSince: 3,
  request: {
    transactionalId: string,
    groupId: string,
    producerId: int64,
    producerEpoch: int16,
    generationIdOrMemberEpoch: int32.since(3).or(-1),
    memberId: string.since(3),
    groupInstanceId: string.nullable().since(3),
    topics: structs({ name: string, partitions: commits(2) }),
  },
  response: { throttleTimeMs, topics: structs({ name: string, partitions: partitionErrors }) },
});

const partitionIndexes = listOf(int32);

const committedOffsets = structs({
  partitionIndex: int32,
  committedOffset: int64,
  committedLeaderEpoch: leaderEpoch.since(5),
  metadata: string.nullable(),
  errorCode,
});

export const OffsetFetch = defineApi({
  name: 'OffsetFetch',
  key: 9,
  versions: [1, 10],
  flexibleSince: 6,
  request: {
    groupId: string.until(7),
    topics: structs({ name: string, partitionIndexes }).nullable(2).until(7),
    groups: structs({
      groupId: string,
      memberId: string.nullable().since(9),
      memberEpoch: int32.since(9).or(-1),
      topics: structs({ ...topic, partitionIndexes }).nullable(),
    }).since(8),
    requireStable: bool.since(7),
  },
  response: {
    throttleTimeMs: throttleTimeMs.since(3),
    topics: structs({ name: string, partitions: committedOffsets }).until(7),
    errorCode: errorCode.since(2).until(7),
    groups: structs({
      groupId: string,
      topics: structs({ ...topic, partitions: committedOffsets }),
      errorCode,
    }).since(8),
  },
});

export const OffsetDelete = defineApi({
  name: 'OffsetDelete',
  key: 47,
  versions: [0, 0],
  flexibleSince: Infinity,
  request: {
    groupId: string,
    topics: structs({ name: string, partitions: structs({ partitionIndex: int32 }) }),
  },
  response: {
    errorCode,
    throttleTimeMs,
    topics: structs({ name: string, partitions: partitionErrors }),
  },
});
