import type { SettingTexts } from '../../model/settings.ts';
import { faults, nodeFaults, type FaultName } from './faults.ts';
import type { NemesisPlan } from './nemesis.ts';
import type { SeededRandom } from './seeded-random.ts';

/** All that a seed decides before the run begins. */
export interface Plan extends NemesisPlan {
  readonly voters: number;
  readonly observers: number;
  readonly racks: number;
  readonly settings: SettingTexts;
  readonly topics: readonly { readonly partitions: number; readonly replicas: number }[];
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

export function drawPlan(random: SeededRandom): Plan {
  const { voters, observers } = random.pick(shapes);
  const nodes = voters + observers;
  // The loss of a disk is survivable only with three replicas of everything, metadata included.
  const wipes = voters >= 3 && random.chance(0.5);
  const replicaCounts = wipes
    ? [3, 3, nodes]
    : [1, 2, 3, 3, nodes].filter((count) => count <= nodes);
  const possible = Object.keys(nodes === 1 ? nodeFaults : faults) as FaultName[];
  // Each seed leaves out many kinds of fault, so that those it keeps meet each other often.
  const chosen = random
    .shuffle(possible.filter((name) => name !== 'wipe'))
    .slice(0, random.integer(4, 10));
  const firstVoters = Array.from({ length: voters }, (_, index) => index + 1);
  return {
    voters,
    observers,
    racks: random.pick([0, 0, 2, 3]),
    settings: random.chance(0.85) ? drawTinySettings(random) : {},
    topics: Array.from({ length: random.integer(1, 2) }, () => ({
      partitions: random.integer(1, 3),
      replicas: random.pick(replicaCounts),
    })),
    lossChance: random.pick([0, 0.005, 0.03]),
    roughFounding: random.chance(0.2),
    faults: wipes ? [...chosen, 'wipe', 'wipe', 'wipe'] : chosen,
    concurrency: random.pick([1, 2, 2, 3]),
    lastingVoters: random.shuffle(firstVoters).slice(0, wipes ? 3 : 1),
  };
}

/** Small enough that files roll, caches miss, snapshots are taken and elections clash within a few hundred writes. */
function drawTinySettings(random: SeededRandom): SettingTexts {
  const oneOf = (...choices: number[]) => String(random.pick(choices));
  return {
    'journal.file.bytes': oneOf(16 * KiB, 16 * KiB, 64 * KiB),
    'log.segment.bytes': oneOf(2 * KiB, 16 * KiB, 64 * KiB),
    'log.roll.ms': oneOf(3000, 3_600_000),
    'log.cache.bytes': oneOf(0, 4 * KiB, 64 * KiB),
    'metadata.log.max.record.bytes.between.snapshots': oneOf(256, 2 * KiB, 16 * KiB),
    'replica.lag.time.max.ms': oneOf(500, 2000, 10_000),
    'broker.session.timeout.ms': oneOf(800, 2000),
    'controller.quorum.election.timeout.ms': oneOf(50, 300),
    'controller.quorum.fetch.timeout.ms': oneOf(500, 1000),
    'leader.imbalance.check.interval.seconds': oneOf(1, 5),
  };
}
