import type { SettingTexts } from '../../model/settings.ts';
import { oneOf, type Workload } from '../workloads/workload.ts';
import { diskFaults, ruinousFaults } from './disk-faults.ts';
import { failoverFaults } from './failover-faults.ts';
import { clusterFaults, nodeFaults, type Fault } from './faults.ts';
import type { NemesisPlan } from './nemesis.ts';
import { placementFaults } from './placement-faults.ts';
import type { SeededRandom } from './seeded-random.ts';

/** All that a seed decides before the run begins. */
export interface Plan extends NemesisPlan {
  readonly voters: number;
  readonly observers: number;
  readonly racks: number;
  readonly settings: SettingTexts;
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

/** Those that damage no file. */
const filelessFaults = { ...clusterFaults, ...failoverFaults, ...placementFaults };

export const builtInFaults: Readonly<Record<string, Fault>> = {
  ...filelessFaults,
  ...diskFaults,
  ...ruinousFaults,
};

const isAmong = (faults: object) => (name: string) => Object.hasOwn(faults, name);

export const damagesDisks = ({ faults, lastFault }: Pick<Plan, 'faults' | 'lastFault'>): boolean =>
  [...faults, lastFault ?? ''].some(isAmong({ ...diskFaults, ...ruinousFaults }));

/** The faults that a workload meets, unless others are asked for. */
export const usualFaults = ({ stresses }: Workload): string[] =>
  Object.keys(stresses === 'disks' ? builtInFaults : filelessFaults).filter(
    // A clock that jumps ahead would excuse whatever retention removes.
    (name) => stresses !== 'disks' || name !== 'clock-jump',
  );

export interface Wishes {
  /** In place of a draw from the usual faults. The cluster is then one that they can strike. */
  readonly faults?: readonly string[] | undefined;
  /** These join every draw. */
  readonly ownFaults?: Readonly<Record<string, Fault>> | undefined;
  /** Over those that the seed draws. */
  readonly settings?: SettingTexts | undefined;
}

export function drawPlan(workload: Workload, random: SeededRandom, wishes: Wishes = {}): Plan {
  const { faults: wished } = wishes;
  const harmsFiles = wished ? damagesDisks({ faults: wished }) : workload.stresses === 'disks';
  const asked = wished?.filter((name) =>
    name === 'clock-jump'
      ? workload.stresses !== 'disks'
      : !(harmsFiles && name in placementFaults),
  );
  const needsSpares = harmsFiles || (asked?.includes('wipe') ?? false);
  const needsPeers = asked?.some((name) => name in filelessFaults && !(name in nodeFaults));
  // Larger clusters test the quorum, and they cost more.
  const { voters, observers } = random.pick(
    shapes.slice(needsSpares ? 2 : needsPeers ? 1 : 0, workload.stresses === 'quorum' ? 9 : 6),
  );
  const nodes = voters + observers;
  // The loss of a disk is survivable only with three replicas of everything, metadata included.
  const losesDisks = needsSpares || (!asked && voters >= 3 && random.chance(0.5));
  const replicaCounts = losesDisks
    ? [3, 3, nodes]
    : [1, 2, 3, 3, nodes].filter((count) => count <= nodes);
  const firstVoters = Array.from({ length: voters }, (_, index) => index + 1);
  return {
    voters,
    observers,
    racks: random.pick([0, 0, 2, 3]),
    settings: {
      // Clocks jump by up to an hour, and more than once.
      'log.message.timestamp.after.max.ms': String(Number.MAX_SAFE_INTEGER),
      ...(random.chance(0.85) ? drawTinySettings(random) : {}),
      ...workload.settings?.(random),
      ...wishes.settings,
    },
    topics: workload.topics(random, () => random.pick(replicaCounts)),
    lossChance: asked?.length === 0 ? 0 : random.pick([0, 0.005, 0.03]),
    roughFounding: !asked && workload.stresses === 'quorum' && random.chance(0.2),
    ...(asked
      ? arrange(asked, random)
      : drawFaults(workload, random, { nodes, losesDisks, own: wishes.ownFaults ?? {} })),
    overlap: random.pick(workload.stresses === 'quorum' ? [1, 2, 2, 3] : [1, 2, 2, 2, 3, 3]),
    lastingVoters: random.shuffle(firstVoters).slice(0, losesDisks ? 3 : 1),
  };
}

function arrange(asked: readonly string[], random: SeededRandom) {
  const ruinous = asked.filter(isAmong(ruinousFaults));
  return {
    faults: asked.filter((name) => !ruinous.includes(name)),
    lastFault: ruinous.length > 0 ? random.pick(ruinous) : undefined,
  };
}

/** Each seed leaves out many kinds of fault, so that those it keeps meet each other often. */
function drawFaults(
  workload: Workload,
  random: SeededRandom,
  { nodes, losesDisks, own }: { nodes: number; losesDisks: boolean; own: object },
) {
  const some = (faults: object, least: number, most: number) =>
    random
      .shuffle(usualFaults(workload).filter((name) => name !== 'wipe' && name in faults))
      .slice(0, random.integer(least, most));
  const possible = nodes === 1 ? nodeFaults : clusterFaults;
  const failovers = nodes === 1 ? [] : some(failoverFaults, 1, 3);
  // Damage spares a good copy of each record, which a move might then take away.
  if (workload.stresses !== 'disks' || random.chance(0.1)) {
    const least = Number(workload.stresses === 'disks');
    const moves = nodes === 1 ? [] : some(placementFaults, least, 3);
    const wipes = losesDisks ? ['wipe', 'wipe', 'wipe'] : [];
    return {
      faults: [
        ...some(possible, 4, 10),
        ...failovers,
        ...failovers,
        ...moves,
        ...wipes,
        ...Object.keys(own),
      ],
    };
  }
  const ruin = random.pick(['ruin-batch', 'ruin-batch', 'ruin-quorum']);
  return {
    faults: [
      ...some(possible, 2, 5),
      ...failovers.slice(1),
      ...some(diskFaults, 4, 9),
      ...Object.keys(own),
    ],
    lastFault: random.chance(0.12) ? ruin : undefined,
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
