/** Bugs that test the tests. Each is planted from outside: production code has no switch for it. */
import { KeelsonError } from '../../model/errors.ts';
import type { AnomalyKind } from '../checkers/anomaly.ts';
import * as switches from '../lab/switches.ts';
import type { NodeOverrides } from '../simulator/simulated-node.ts';
import type { WorkloadName } from '../workloads/workloads.ts';
import * as charts from './broken-charts.ts';
import * as disks from './broken-disks.ts';

export interface PlantedBug extends Pick<NodeOverrides, 'machines' | 'wrapPorts'> {
  readonly area: 'raft' | 'replication' | 'storage' | 'producers' | 'groups' | 'transactions';
  readonly summary: string;
  /** With its usual faults, this workload shows one of the anomalies within this many seeds. */
  readonly workload: WorkloadName;
  readonly anomalies: readonly AnomalyKind[];
  readonly seeds: number;
}

export const plantedBugs = {
  'vote-twice': {
    area: 'raft',
    summary: 'A voter grants a second vote in one epoch.',
    workload: 'metadata',
    anomalies: ['two-leaders'],
    seeds: 80,
    machines: charts.voteTwice,
  },
  'vote-for-any-log': {
    area: 'raft',
    summary: 'A voter backs a candidate whose log is behind its own.',
    workload: 'metadata',
    anomalies: ['node-failure', 'metadata-not-linearizable', 'not-linearizable'],
    seeds: 50,
    machines: charts.voteForAnyLog,
  },
  'commit-without-majority': {
    area: 'raft',
    summary: 'The quorum’s leader commits on its own word.',
    workload: 'metadata',
    anomalies: ['node-failure', 'metadata-not-linearizable', 'not-linearizable'],
    seeds: 30,
    ...switches.commitWithoutMajority,
  },
  'ack-before-replication': {
    area: 'replication',
    summary: 'A leader acknowledges what only it has synced.',
    workload: 'log',
    anomalies: ['lost-write'],
    seeds: 20,
    machines: charts.acknowledgeBeforeReplication,
  },
  'truncate-to-high-watermark': {
    area: 'replication',
    summary: 'In a new epoch, a follower cuts its log at its own high watermark.',
    workload: 'log',
    anomalies: ['lost-write'],
    seeds: 50,
    machines: charts.truncateToHighWatermark,
  },
  'no-epoch-check': {
    area: 'replication',
    summary: 'A leader compares a follower’s log with its own by offset alone.',
    workload: 'log',
    anomalies: ['node-failure', 'conflicting-values', 'replicas-differ'],
    seeds: 40,
    ...switches.ignoreLeaderEpochs,
  },
  'stale-leader-read': {
    area: 'replication',
    summary: 'A leader answers a read without making sure that it still leads.',
    workload: 'register',
    anomalies: ['not-linearizable'],
    seeds: 50,
    machines: charts.readWithoutConfirming,
  },
  'doubt-as-failure': {
    area: 'replication',
    summary: 'A write whose commit is in doubt is reported as surely failed.',
    workload: 'log',
    anomalies: ['failed-write-read'],
    seeds: 40,
    machines: charts.reportDoubtAsFailure,
  },
  'ack-before-sync': {
    area: 'storage',
    summary: 'The journal acknowledges a write 50 ms before it syncs it.',
    workload: 'log',
    anomalies: ['lost-write'],
    seeds: 50,
    wrapPorts: disks.acknowledgeBeforeSync,
  },
  'no-journal-sync': {
    area: 'storage',
    summary: 'The journal is never synced.',
    workload: 'log',
    anomalies: ['node-failure'],
    seeds: 20,
    wrapPorts: disks.skipJournalSync,
  },
  'no-segment-sync': {
    area: 'storage',
    summary: 'A checkpoint lets go of the journal without syncing the segments.',
    workload: 'log',
    anomalies: ['node-failure'],
    seeds: 20,
    wrapPorts: disks.skipSegmentSync,
  },
  'no-directory-sync': {
    area: 'storage',
    summary: 'Directories are never synced.',
    workload: 'log',
    anomalies: ['node-failure'],
    seeds: 20,
    wrapPorts: disks.skipDirectorySync,
  },
  'fast-retention': {
    area: 'storage',
    summary: 'Retention goes by a clock that is a minute fast.',
    workload: 'storage',
    anomalies: ['start-too-high'],
    seeds: 100,
    wrapPorts: disks.runClockFast,
  },
  'retry-as-new': {
    area: 'producers',
    summary: 'A leader takes a retry for a new batch.',
    workload: 'log',
    anomalies: ['duplicate'],
    seeds: 20,
    ...switches.takeRetryForNewBatch,
  },
  'no-sequence-check': {
    area: 'producers',
    summary: 'A leader takes a batch that is out of sequence.',
    workload: 'log',
    anomalies: ['producer-order'],
    seeds: 150,
    machines: charts.ignoreSequenceGaps,
  },
  'no-offset-check': {
    area: 'producers',
    summary: 'A leader ignores `expected_offset`.',
    workload: 'register',
    anomalies: ['condition-ignored'],
    seeds: 10,
    machines: charts.ignoreExpectedOffset,
  },
  'lapsed-commit': {
    area: 'groups',
    summary: 'A coordinator takes the commit of a member that has lapsed.',
    workload: 'groups',
    anomalies: ['two-owners'],
    seeds: 50,
    machines: charts.takeLapsedCommit,
  },
  'ack-offsets-early': {
    area: 'groups',
    summary: 'A coordinator acknowledges offsets before they are replicated.',
    workload: 'groups',
    anomalies: ['offset-went-back'],
    seeds: 100,
    machines: charts.acknowledgeOffsetsEarly,
  },
  'offsets-outside-transaction': {
    area: 'groups',
    summary: 'A transaction’s offsets count at once, even if it aborts.',
    workload: 'transactions',
    anomalies: ['missing-output'],
    seeds: 50,
    machines: charts.storeOffsetsOutsideTransaction,
  },
  'markers-before-decision': {
    area: 'transactions',
    summary: 'A coordinator writes a one-call transaction’s markers, and only then its decision.',
    workload: 'transactions',
    anomalies: ['repeated-output', 'duplicate', 'torn-transaction', 'failed-commit-read'],
    seeds: 120,
    machines: charts.markBeforeDeciding,
  },
  'abort-inherited-decision': {
    area: 'transactions',
    summary: 'A new coordinator aborts what its predecessor had decided to commit.',
    workload: 'transactions',
    anomalies: ['lost-write', 'torn-transaction', 'missing-output'],
    seeds: 50,
    ...switches.abortInheritedDecision,
  },
  'no-zombie-fence': {
    area: 'transactions',
    summary: 'A coordinator takes a fenced producer for its successor.',
    workload: 'transactions',
    anomalies: ['zombie-committed'],
    seeds: 20,
    ...switches.takeZombieForSuccessor,
  },
  'late-write': {
    area: 'transactions',
    summary: 'A partition takes a write that arrives after its transaction’s marker.',
    workload: 'transactions',
    anomalies: ['uncommitted-read', 'failed-commit-read', 'duplicate', 'repeated-output'],
    seeds: 50,
    machines: charts.takeLateWrite,
  },
  'read-past-stable-offset': {
    area: 'transactions',
    summary: 'Readers of committed records see open transactions.',
    workload: 'transactions',
    anomalies: ['uncommitted-read'],
    seeds: 10,
    machines: charts.readPastStableOffset,
  },
} satisfies Record<string, PlantedBug>;

export function plantedBugNamed(name: string): PlantedBug {
  const found = Object.entries(plantedBugs).find(([known]) => known === name);
  if (found) return found[1];
  const message = `There is no planted bug "${name}". Choose from ${Object.keys(plantedBugs).join(', ')}.`;
  throw new KeelsonError('INVALID_REQUEST', message);
}
