/** What a run's clients do. It needs only the public API, a clock and a transport. */
import type { SettingTexts } from '../../model/settings.ts';
import type { Models } from '../checkers/model.ts';
import type { Request } from '../history.ts';
import type { SeededRandom } from '../simulator/seeded-random.ts';
import type { Auditor } from './auditor.ts';
import type { Pace } from './pace.ts';
import type { Target } from './records.ts';
import type { Worker } from './worker.ts';

/**
 * One client's part. It runs until the pace says that it is over, and resolves once its operations
 * have ended. All roles share `targets`, so they see partitions that one of them adds.
 */
export type Role = (worker: Worker, targets: Target[], pace: Pace) => Promise<void>;

/** The role, on the partitions of these topics alone. */
export const only =
  (topics: readonly string[], role: Role): Role =>
  (worker, targets, pace) =>
    role(worker, worker.partitionsOf(targets, ...topics), pace);

export interface TopicPlan extends Pick<Target, 'keyCount'> {
  readonly name: string;
  readonly partitions: number;
  readonly replicas: number;
  readonly settings?: SettingTexts;
  /** The history does not hold its records as appends, so they are not read back. */
  readonly isOpaque?: boolean;
}

export interface Casting {
  readonly topics: readonly TopicPlan[];
  readonly random: SeededRandom;
  /** Whether client hosts have `groups`. */
  readonly hasGroupLink: boolean;
}

export interface Cast {
  /** These end with the faults. A run's concurrency says how many clients play each. */
  readonly roles: Readonly<Record<string, Role>>;
  /** The same, but each is played by one client only. */
  readonly soloists?: Readonly<Record<string, Role>>;
  /** These go on until `drain` has resolved. */
  readonly consumers?: Readonly<Record<string, Role>>;
  drain?(auditor: Auditor, targets: readonly Target[]): Promise<void>;
  /** Runs once every client has ended, before the replicas are read back. */
  settle?(auditor: Auditor, targets: readonly Target[]): Promise<void>;
}

export interface Workload {
  readonly name: string;
  /** The simulator adds large clusters and rough foundings for `quorum`, and damage for `disks`. */
  readonly stresses?: 'quorum' | 'disks';
  /** A run goes on until it has done this much under faults, and only then does it count. */
  readonly quota: {
    /** Those that found something to hit. */
    readonly faults: number;
    readonly acknowledged: number;
    readonly byType?: Partial<Record<Request['type'], number>>;
  };
  /** Log events that it should bring about. A long campaign in which one never occurs has failed. */
  readonly rarePaths?: readonly string[];
  /** For the actions of its own that it records. */
  readonly models?: Models | undefined;
  /** The node settings that bring what it tests within a few seconds. */
  settings?(random: SeededRandom): SettingTexts;
  topics(random: SeededRandom, drawReplicaCount: () => number): TopicPlan[];
  cast(casting: Casting): Cast;
}

/** A choice among numbers, as a setting is written. */
export const oneOf = (random: SeededRandom, ...choices: number[]): string =>
  String(random.pick(choices));

/** Compaction comes soon and often, and lets go of tombstones and markers within a run. */
export const eagerCleaning = (random: SeededRandom): SettingTexts => ({
  'log.cleaner.backoff.ms': oneOf(random, 600, 2000),
  'log.cleaner.min.cleanable.ratio': oneOf(random, 0.05, 0.5),
  'log.cleaner.delete.retention.ms': oneOf(random, 1000, 3000),
  'log.cleaner.dedupe.buffer.size': oneOf(random, 1024, 65_536),
});
