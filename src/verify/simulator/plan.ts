import type { SettingTexts } from '../../model/settings.ts';
import { oneOf, type TopicPlan } from '../workloads/workload.ts';
import { workloads, type WorkloadName } from '../workloads/workloads.ts';
import { diskFaults } from './disk-faults.ts';
import { clusterFaults, nodeFaults } from './faults.ts';
import type { FaultName, NemesisPlan } from './nemesis.ts';
import type { SeededRandom } from './seeded-random.ts';

/** All that a seed decides before the run begins. */
export interface Plan extends NemesisPlan {
  readonly voters: number;
  readonly observers: number;
  readonly racks: number;
  readonly settings: SettingTexts;
  readonly topics: readonly TopicPlan[];
  /** How likely a client's request or reply is to be lost. */
  readonly lossChance: number;
  /** Whether a node loses power while the cluster is being founded. */
  readonly roughFounding: boolean;
}

const KiB = 1024;

const shapes = [
  { voters: 1, observers: 0 },
  { voters: 1, observers: 2 },
  { voters: 3, observers: 0 },
  { voters: 3, observers: 0 },
  { voters: 3, observers: 0 },
  { voters: 3, observers: 1 },
  { voters: 4, observers: 0 },
  { voters: 3, observers: 2 },
  { voters: 5, observers: 0 },
];

const namesOf = (faults: object) => Object.keys(faults) as FaultName[];

export function drawPlan(name: WorkloadName, random: SeededRandom): Plan {
  const workload = workloads[name];
  const damagesDisks = name === 'storage';
  // Larger clusters test the quorum, which is the log workload's job, and they cost more.
  const { voters, observers } = random.pick(
    name === 'log' ? shapes : shapes.slice(damagesDisks ? 2 : 0, 6),
  );
  const nodes = voters + observers;
  // The loss of a disk is survivable only with three replicas of everything, metadata included.
  const losesDisks = damagesDisks || (voters >= 3 && random.chance(0.5));
  const replicaCounts = losesDisks
    ? [3, 3, nodes]
    : [1, 2, 3, 3, nodes].filter((count) => count <= nodes);
  // A clock that jumps ahead would excuse whatever retention removes.
  const possible = namesOf(nodes === 1 ? nodeFaults : clusterFaults).filter(
    (fault) => fault !== 'wipe' && !(damagesDisks && fault === 'clock-jump'),
  );
  // Each seed leaves out many kinds of fault, so that those it keeps meet each other often.
  const some = (faults: FaultName[], least: number, most: number) =>
    random.shuffle(faults).slice(0, random.integer(least, most));
  const wipes: FaultName[] = losesDisks ? ['wipe', 'wipe', 'wipe'] : [];
  const firstVoters = Array.from({ length: voters }, (_, index) => index + 1);
  return {
    voters,
    observers,
    racks: random.pick([0, 0, 2, 3]),
    settings: {
      // Clocks jump by up to an hour, and more than once.
      'log.message.timestamp.after.max.ms': String(Number.MAX_SAFE_INTEGER),
      ...(random.chance(0.85) ? drawTinySettings(random) : {}),
      ...workload.settings(random),
    },
    topics: workload.topics(random, () => random.pick(replicaCounts)),
    lossChance: random.pick([0, 0.005, 0.03]),
    roughFounding: name === 'log' && random.chance(0.2),
    faults: damagesDisks
      ? [...some(possible, 2, 5), ...some(namesOf(diskFaults), 4, 9)]
      : [...some(possible, 4, 10), ...wipes],
    lastFault:
      damagesDisks && random.chance(0.12)
        ? random.pick(['ruin-batch', 'ruin-batch', 'ruin-quorum'] as const)
        : undefined,
    concurrency: random.pick(name === 'log' ? [1, 2, 2, 3] : [1, 2, 2, 2, 3, 3]),
    lastingVoters: random.shuffle(firstVoters).slice(0, losesDisks ? 3 : 1),
  };
}

/** Small enough that files roll, caches miss, snapshots are taken and elections clash within a few hundred writes. */
function drawTinySettings(random: SeededRandom): SettingTexts {
  return {
    'journal.file.bytes': oneOf(random, 16 * KiB, 16 * KiB, 64 * KiB),
    'log.segment.bytes': oneOf(random, 2 * KiB, 16 * KiB, 64 * KiB),
    'log.roll.ms': oneOf(random, 3000, 3_600_000),
    'log.cache.bytes': oneOf(random, 0, 4 * KiB, 64 * KiB),
    'metadata.log.max.record.bytes.between.snapshots': oneOf(random, 256, 2 * KiB, 16 * KiB),
    'replica.lag.time.max.ms': oneOf(random, 500, 2000, 10_000),
    'broker.session.timeout.ms': oneOf(random, 800, 2000),
    'controller.quorum.election.timeout.ms': oneOf(random, 50, 300),
    'controller.quorum.fetch.timeout.ms': oneOf(random, 500, 1000),
    'leader.imbalance.check.interval.seconds': oneOf(random, 1, 5),
  };
}
