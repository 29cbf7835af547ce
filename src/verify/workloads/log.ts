import { endOffsetReader, streamReader } from './readers.ts';
import { topicChanger } from './topic-changer.ts';
import type { Workload } from './workload.ts';
import {
  batchingWriter,
  carelessWriter,
  conditionalWriter,
  plainWriter,
  retryingWriter,
} from './writers.ts';

/** Appends of every kind, reads and end offsets, while other topics come and go. */
export const logWorkload: Workload = {
  name: 'log',
  stresses: 'quorum',
  quota: { faults: 12, acknowledged: 400, byType: { append: 100 } },
  rarePaths: [
    'quorum.resigned',
    'quorum.transferring',
    'quorum.voters-changed',
    'metadata.truncated',
    'metadata.snapshot-taken',
    'metadata.snapshot-sent',
    'metadata.snapshot-installed',
    'broker.fenced',
    'broker.registered-wiped',
    'partition.leader-changed',
    'partition.isr-shrank',
    'partition.isr-grew',
    'replica.truncated',
    'move.began',
    'move.redirected',
    'move.ended',
    'producer.duplicate',
    'log.reset',
    'log.deleted',
    'segment.rolled',
    'journal.replayed',
    'journal.torn-tail',
    'journal.checkpoint',
    'journal.reused',
    'journal.stalled',
  ],
  settings: () => ({}),
  topics: (random, drawReplicaCount) =>
    Array.from({ length: random.integer(1, 2) }, (_, index) => ({
      name: `lasting-${index}`,
      partitions: random.integer(1, 3),
      replicas: drawReplicaCount(),
    })),
  cast({ topics }) {
    const changer = topicChanger(Math.min(...topics.map(({ replicas }) => replicas)));
    return {
      roles: {
        plain: plainWriter,
        careless: carelessWriter,
        condA: conditionalWriter,
        condB: conditionalWriter,
        retrying: retryingWriter,
        batching: batchingWriter,
        readA: streamReader,
        readB: streamReader,
        ends: endOffsetReader,
        topicA: changer,
        topicB: changer,
      },
    };
  },
};
