/** What a seed decides about a run on local processes. */
import type { SettingTexts } from '../../model/settings.ts';
import type { SeededRandom } from '../simulator/seeded-random.ts';
import { oneOf, type Workload } from '../workloads/workload.ts';
import { chooseFaults, refusal } from './conduct.ts';
import { diskFaults } from './disk-faults.ts';
import { quorumTransfer, replicaMove, voterChange } from './operator-faults.ts';
import { bridgePartition, nodeFaults, partitionFaults, type LocalFault } from './process-faults.ts';

const KiB = 1024;
const SAFE_REPLICAS = 3;

interface Wishes {
  readonly workload: Workload;
  readonly nodes: number;
  readonly faults: readonly string[] | undefined;
  readonly ownFaults: Readonly<Record<string, LocalFault>>;
  readonly beforeDamage: (nodeId: number) => void;
}

export function drawLocalPlan(
  { workload, nodes, faults, ownFaults, beforeDamage }: Wishes,
  random: SeededRandom,
) {
  const replicas = Math.min(SAFE_REPLICAS, nodes);
  const firstVoters = Array.from({ length: replicas }, (_, index) => index + 1);
  const ofDisks = diskFaults(random.integer(1, nodes), firstVoters, beforeDamage);
  const diskNames = Object.keys(ofDisks);
  const isStorage = workload.stresses === 'disks';
  const drawsDamage = nodes >= SAFE_REPLICAS && (random.chance(0.5) || isStorage);
  const damagesFiles = faults ? faults.some((name) => diskNames.includes(name)) : drawsDamage;
  // The loss of a disk is survivable only with three voters, and three replicas of everything.
  const lastingVoters = damagesFiles ? firstVoters : [random.pick(firstVoters)];
  const leastReplicas = damagesFiles ? SAFE_REPLICAS : SAFE_REPLICAS - 1;

  /** Each with the fewest nodes that it takes. */
  const groups: [number, Record<string, LocalFault>][] = [
    [1, nodeFaults],
    [2, { ...partitionFaults, 'quorum-transfer': quorumTransfer }],
    [3, { 'bridge-partition': bridgePartition, ...ofDisks }],
    [lastingVoters.length + 1, { 'voter-change': voterChange(lastingVoters) }],
    [leastReplicas + 1, { 'replica-move': replicaMove(leastReplicas, SAFE_REPLICAS) }],
    [1, ownFaults],
  ];
  const known: Record<string, LocalFault> = Object.assign({}, ...groups.map(([, group]) => group));
  const leastNodes = (name: string) => groups.findLast(([, group]) => name in group)![0];
  const isUsual = (name: string) =>
    leastNodes(name) <= nodes &&
    (damagesFiles || !diskNames.includes(name)) &&
    // A clock that jumps ahead would excuse whatever retention removes.
    !(isStorage && name === 'clock-jump') &&
    (name !== 'drop-reply' || hasCommits(workload));
  const chosen = chooseFaults(known, faults ?? Object.keys(known).filter(isUsual));
  for (const name of chosen.keys()) {
    if (leastNodes(name) <= nodes) continue;
    const when = leastNodes(name) > SAFE_REPLICAS ? ' beside damage to files' : '';
    throw refusal(
      `The fault ${name} takes ${leastNodes(name)} nodes or more${when}, not ${nodes}.`,
    );
  }
  if (isStorage && chosen.has('clock-jump')) {
    throw refusal(
      `Retention cannot be judged under clock-jump, so the ${workload.name} workload does not take it.`,
    );
  }
  return {
    faults: chosen,
    lastingVoters,
    overlap: random.integer(1, 2),
    settings: { ...drawSettings(random), ...workload.settings?.(random) },
    topics: workload.topics(random, () => replicas),
  };
}

const hasCommits = ({ quota: { byType = {} } }: Workload) =>
  ['commit', 'commit-transaction', 'txn'].some((type) => type in byType);

/** Small enough that files roll, caches miss and snapshots are taken within a minute. */
const drawSettings = (random: SeededRandom): SettingTexts => ({
  // Most rare paths are logged at this level.
  'logger.level': 'debug',
  'log.message.timestamp.after.max.ms': String(Number.MAX_SAFE_INTEGER),
  'journal.file.bytes': oneOf(random, 128 * KiB, 1024 * KiB),
  'log.segment.bytes': oneOf(random, 32 * KiB, 256 * KiB),
  'log.cache.bytes': oneOf(random, 0, 64 * KiB, 4096 * KiB),
  'log.scrub.interval.ms': '15000',
  'metadata.log.max.record.bytes.between.snapshots': oneOf(random, 2 * KiB, 16 * KiB),
  'replica.lag.time.max.ms': oneOf(random, 2000, 10_000),
});
