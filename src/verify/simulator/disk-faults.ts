/** Damage to files. All but the ruinous faults leave a good copy of each record, and most voters whole. */
import type { Partition, StoredBatch } from './copies.ts';
import {
  isWhole,
  nothingToMend,
  stopCleanly,
  takeDown,
  type Fault,
  type Strike,
} from './faults.ts';
import type { SimulatedNode } from './simulated-node.ts';

const MiB = 1024 * 1024;

type Harm = (strike: Strike) => (() => void) | undefined;

/** One of the victim's partitions, with the batches that its segments hold. */
function heldBy({ copies, random, victim }: Strike) {
  for (const partition of random.shuffle(copies.partitions)) {
    const batches = copies.goodBatches(victim, partition);
    if (batches.length > 0) return { partition, batches };
  }
  return undefined;
}

/** Half of the flips hit the fields that the batch's own checksum leaves out, or its header. */
function flip(
  { copies, random }: Strike,
  node: SimulatedNode,
  { folder }: Partition,
  batch: StoredBatch,
) {
  const { path, position, bytes } = batch;
  const at = random.integer(0, random.pick([20, 60, bytes.length - 1, bytes.length - 1]));
  node.disk.flipBit(path, position + at, random.integer(0, 7));
  const flipped = Buffer.from(
    node.disk.contentOf(path).subarray(position, position + bytes.length),
  );
  copies.scar({ node, folder, batches: [batch], flipped });
}

function flipSpared(strike: Strike, node: SimulatedNode, partition: Partition): boolean {
  const { copies, random } = strike;
  const batch = random
    .shuffle(copies.goodBatches(node, partition))
    .slice(0, 3)
    .find((one) => copies.hasSpare(partition, [one], node));
  if (batch) flip(strike, node, partition, batch);
  return batch !== undefined;
}

/** Takes the end of a segment, or all of one that is no longer written to. */
const shortenSegment =
  (how: 'cut' | 'remove'): Fault =>
  (strike) => {
    const { copies, random, victim: node } = strike;
    const held = heldBy(strike);
    if (!held) return undefined;
    const { path, position, bytes } = random.pick(held.batches);
    if (how === 'remove' && path === held.batches.at(-1)?.path) return undefined;
    const from = how === 'cut' ? position : 0;
    const batches = held.batches.filter((batch) => batch.path === path && batch.position >= from);
    if (!copies.hasSpare(held.partition, batches, node)) return undefined;
    if (how === 'remove') node.disk.remove(path);
    else node.disk.cut(path, from + random.pick([0, random.integer(0, bytes.length - 1)]));
    copies.scar({ node, folder: held.partition.folder, batches });
    return nothingToMend;
  };

/** Flips a bit in, cuts or removes a file whose path matches, and often its spare copy too. */
const harmFile =
  (pattern: RegExp): Harm =>
  (strike) => {
    const { random, victim } = strike;
    const paths = victim.disk.files().flatMap(({ path, bytes }) => (bytes > 0 ? [path] : []));
    const matching = paths.filter((path) => pattern.test(path));
    if (matching.length === 0) return undefined;
    const chosen = random.pick(matching);
    const spare = `${chosen}.copy`;
    const choices = paths.includes(spare)
      ? [[chosen], [spare], [chosen, spare], [chosen, spare]]
      : [[chosen]];
    return () => random.pick(choices).forEach((path) => harmPath(strike, path));
  };

function harmPath({ random, victim: { disk } }: Strike, path: string): void {
  const content = disk.contentOf(path);
  // Much of a journal file is padding, so it seeks a byte that is in use.
  const used = content.subarray(0, random.integer(1, content.length)).findLastIndex(Boolean);
  const position = Math.max(0, used - random.integer(0, 20));
  const how = random.pick(['flip', 'flip', 'cut', 'remove']);
  if (how === 'flip') disk.flipBit(path, position, random.integer(0, 7));
  else if (how === 'cut') disk.cut(path, position);
  else disk.remove(path);
}

/** Damage that may cost a node all that it has. It strikes a node that runs or one that is down. */
const wrecking =
  (harm: Harm): Fault =>
  async (strike) => {
    const { copies, random, victim } = strike;
    const wasWhole = isWhole(strike);
    const restarted = harm(strike) && copies.wreck(victim, wasWhole);
    if (!restarted) return undefined;
    const state = random.pick(['running', 'crash', 'losePower', 'stopped'] as const);
    if (state === 'stopped') await stopCleanly(strike);
    else if (state !== 'running') victim[state]();
    harm(strike)?.();
    return () => {
      takeDown([victim], 'crash')();
      restarted();
    };
  };

export const diskFaults = {
  'flip-segment': (strike) => {
    const held = heldBy(strike);
    return held && flipSpared(strike, strike.victim, held.partition) ? nothingToMend : undefined;
  },
  /** Each replica loses other offsets, so none is whole and they must repair each other. */
  'flip-every-replica': (strike) => {
    const partition = heldBy(strike)?.partition;
    const hit = partition?.replicas.filter((node) => flipSpared(strike, node, partition));
    return hit && hit.length === partition?.replicas.length ? nothingToMend : undefined;
  },
  'cut-segment': shortenSegment('cut'),
  'remove-segment': shortenSegment('remove'),
  'damage-index': (strike) => {
    const harm = harmFile(/index$|leader-epoch-checkpoint$/)(strike);
    harm?.();
    return harm && nothingToMend;
  },
  'damage-journal': wrecking(harmFile(/^topics\/journal\/\d+\.journal$/)),
  'damage-checkpoint': wrecking(harmFile(/\/(checkpoint|base-\d+)$/)),
  'damage-identity': wrecking(harmFile(/^(identity|election)$/)),
  'damage-metadata': wrecking(harmFile(/^metadata\/.*\.(log|journal)$/)),
  'remove-partition': wrecking((strike) => {
    const folder = heldBy(strike)?.partition.folder;
    return folder === undefined ? undefined : () => strike.victim.disk.remove(folder);
  }),
  'lose-state': wrecking(({ random, victim: { disk } }) => () => {
    const share = random.pick([0.4, 1]);
    disk.loseState(disk.stateKeys().filter(() => random.chance(share)));
  }),
  'wipe-disk': wrecking(
    ({ victim }) =>
      () =>
        victim.wipe(),
  ),
  'fill-disk': ({ cluster, random, victim }) => {
    const nodes = random.pick([[victim], [victim], cluster.nodes]);
    for (const { disk } of nodes) disk.fill(random.integer(8 * MiB, 32 * MiB));
    return () => nodes.forEach(({ disk }) => disk.free());
  },
} satisfies Record<string, Fault>;

export const ruinousFaults = {
  /** The same batch, on every replica. */
  'ruin-batch': (strike) => {
    const { copies, random } = strike;
    const held = heldBy(strike);
    if (!held) return undefined;
    const { partition } = held;
    const { baseOffset } = random.pick(held.batches);
    for (const node of partition.replicas) {
      const batch = copies.goodBatches(node, partition).find((one) => one.endOffset > baseOffset);
      if (batch) flip(strike, node, partition, batch);
    }
    copies.ruin(partition);
    return nothingToMend;
  },
  /** Most voters, but never all: that would look like a new cluster. */
  'ruin-quorum': ({ cluster, copies, random, lastingVoters }) => {
    const drawn = cluster.node(random.pick(lastingVoters));
    // One that was just wiped knows no cluster, and three empty disks rightly found a new one.
    const members = cluster.readyNodes.filter(({ id }) => lastingVoters.includes(id));
    const spared = members.includes(drawn) ? drawn : (members[0] ?? drawn);
    copies.ruin('quorum');
    return takeDown(cluster.others(spared), 'wipe');
  },
} satisfies Record<string, Fault>;
