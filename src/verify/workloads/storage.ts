import { readEndOffset, readStartOffset, sippingReader, streamReader } from './readers.ts';
import { logOf } from './records.ts';
import { eagerCleaning, oneOf, type Role, type TopicPlan, type Workload } from './workload.ts';
import {
  batchingWriter,
  bulkWriter,
  carelessWriter,
  conditionalWriter,
  plainWriter,
  retryingWriter,
} from './writers.ts';

const KiB = 1024;

/** Watches the start of each log, and now and then trims one, mostly by a little. */
const trimmer: Role = async (worker, targets, pace) => {
  const { random } = worker;
  while (await pace.next()) {
    const target = random.pick(targets);
    const { topic, partition } = target;
    const { offset: start } = await readStartOffset(worker, target);
    if (start === undefined || topic === worker.scoped('compacted') || !random.chance(0.15))
      continue;
    const { offset: end = start } = await readEndOffset(worker, target);
    const before = random.chance(0.1) ? end : random.integer(start >> 1, (start + end) >> 1);
    await worker.attempt({ type: 'trim', log: logOf(target), before }, async () => {
      const request = { topic, partition, offset: before };
      return { offset: (await worker.stub().call('TrimTopic', request)).startOffsets[partition] };
    });
  }
};

/** Tells the checkers what each log may remove by itself. */
const noteCleaning =
  (topics: readonly TopicPlan[]): Role =>
  (worker, targets) => {
    for (const target of targets) {
      const { settings = {} } =
        topics.find((topic) => worker.scoped(topic.name) === target.topic) ?? {};
      const limit = (setting: string) =>
        setting in settings ? Number(settings[setting]) : undefined;
      worker.history.note(worker.name, {
        type: 'cleaning',
        log: logOf(target),
        retentionMs: limit('retention.ms'),
        retentionBytes: limit('retention.bytes'),
        tombstoneMs: limit('delete.retention.ms'),
      });
    }
    return Promise.resolve();
  };

/** Appends and reads on logs that are trimmed, expire and are compacted. */
export const storageWorkload: Workload = {
  name: 'storage',
  stresses: 'disks',
  quota: { faults: 10, acknowledged: 300, byType: { append: 150 } },
  rarePaths: [
    'retention.expired',
    'cleaner.compacted',
    'cleaner.purged',
    'cleaner.interrupted',
    'replica.snapshot-installed',
    'log.read-ahead',
    'log.written-directly',
    'segment.damaged',
    'segment.patched',
    'index.rebuilt',
    'journal.damaged',
    'checkpoint.lost',
    'copy.damaged',
    'identity.lost',
    'election.lost',
    'repair.patched',
    'repair.no-good-copy',
    'replica.yielded',
    'metadata.discarded',
    'broker.registered-wiped',
    'broker.full',
    'broker.has-room',
  ],
  settings: (random) => ({
    ...eagerCleaning(random),
    'journal.file.bytes': oneOf(random, 16 * KiB, 32 * KiB, 64 * KiB),
    'log.segment.bytes': oneOf(random, 2 * KiB, 8 * KiB, 32 * KiB),
    'log.retention.check.interval.ms': oneOf(random, 700, 2000),
    'log.scrub.interval.ms': oneOf(random, 3000, 8000),
  }),
  topics(random, drawReplicaCount) {
    const retention = () =>
      random.pick<Record<string, string>>([
        { 'retention.ms': oneOf(random, 4000, 10_000) },
        { 'retention.bytes': oneOf(random, 16 * KiB, 64 * KiB) },
      ]);
    const compaction = (policy: string) => ({
      keyCount: random.pick([12, 100]),
      settings: {
        'cleanup.policy': policy,
        'delete.retention.ms': oneOf(random, 1000, 3000),
        'max.compaction.lag.ms': oneOf(random, 3000, 3_600_000),
        ...(policy === 'compact' ? {} : retention()),
      },
    });
    const shapes = [
      { name: 'compacted', ...compaction('compact') },
      random.pick([
        { name: 'trimmed' },
        { name: 'expiring', settings: retention() },
        { name: 'expiring', settings: retention() },
        { name: 'expiring-compacted', ...compaction('compact,delete') },
      ]),
    ];
    return shapes.map((shape) => ({
      ...shape,
      partitions: random.integer(1, 2),
      replicas: drawReplicaCount(),
    }));
  },
  cast: ({ topics }) => ({
    soloists: { setup: noteCleaning(topics) },
    roles: {
      plain: plainWriter,
      careless: carelessWriter,
      bulk: bulkWriter,
      cond: conditionalWriter,
      retrying: retryingWriter,
      batching: batchingWriter,
      readA: streamReader,
      readB: streamReader,
      sipping: sippingReader,
      trimmer,
    },
    // Otherwise the records would expire before they are read back.
    async settle(auditor) {
      const set = { 'retention.ms': '-1', 'retention.bytes': '-1' };
      for (const topic of topics.map(({ name }) => auditor.scoped(name))) {
        const configure = () => auditor.stub().call('ConfigureTopic', { topic, set });
        await auditor.demand(`${topic} keeps its records`, configure);
      }
    },
  }),
};
