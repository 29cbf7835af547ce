/** Faults of processes, clocks and the network, on a local cluster. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '../../client/index.ts';
import type { FaultyNode } from '../../server/faults/node-process.ts';
import type { FaultyCluster } from '../../server/faults/process-cluster.ts';
import type { RealFault, Strike } from './nemesis.ts';

const HOUR_MS = 3_600_000;
const MAX_JOIN_MS = 15_000;
const POLL_MS = 20;

export interface LocalStrike extends Strike {
  readonly cluster: FaultyCluster;
  /** The victim. */
  readonly node: FaultyNode;
  /** Its operations are not in the history. */
  readonly operator: Client;
}

export type LocalFault = RealFault<LocalStrike>;

/** A node that cannot start is reported at the end, and another fault may keep one from joining. */
export async function revive(nodes: readonly FaultyNode[]): Promise<void> {
  const joined = Promise.allSettled(nodes.map((node) => node.start()));
  await Promise.race([joined, sleep(MAX_JOIN_MS, undefined, { ref: false })]);
}

const onRunning =
  (fault: LocalFault): LocalFault =>
  (strike) =>
    strike.node.running && !strike.node.frozen ? fault(strike) : undefined;

const othersOf = ({ cluster, node, random }: LocalStrike) =>
  random.shuffle(cluster.nodes.map(({ id }) => id).filter((id) => id !== node.id));

/** The faults that a node by itself can suffer. */
export const nodeFaults = {
  kill: onRunning(async ({ node }) => {
    await node.kill();
    return { mend: () => revive([node]) };
  }),
  'kill-all': async ({ cluster: { nodes } }) => {
    await Promise.all(nodes.map((node) => node.kill()));
    return { target: 'every node', mend: () => revive(nodes) };
  },
  restart: onRunning(async ({ node }) => {
    await node.stop();
    return { mend: () => revive([node]) };
  }),
  freeze: onRunning(({ node }) => {
    node.freeze();
    return { mend: () => node.thaw() };
  }),
  'clock-jump': onRunning(({ node, random }) => {
    const byMs = Math.round(random.pick([5000, HOUR_MS]) * (2 * random.fraction() - 1));
    node.jumpClock(byMs);
    return { target: `node ${node.id}, by ${byMs} ms`, mend: () => node.jumpClock(-byMs) };
  }),
  delay: (strike) => {
    const { cluster, node, random } = strike;
    const delayMs = random.integer(5, random.pick([50, 800]));
    const from = [...othersOf(strike), 'clients' as const];
    return {
      target: `node ${node.id}, by ${delayMs} ms`,
      mend: cluster.delay([node.id], delayMs, { from }),
    };
  },
  reset: ({ cluster, node, random }) => {
    const share = random.pick([0.3, 1]);
    return cluster.resetConnections(node.id, () => random.chance(share)) > 0 ? {} : undefined;
  },
  'drop-reply': async ({ cluster, random, durationMs }) => {
    const before = cluster.droppedReplies.length;
    cluster.dropCommitReply(random.integer(1, 3));
    for (let ms = 0; ms < durationMs && cluster.droppedReplies.length === before; ms += POLL_MS) {
      await sleep(POLL_MS);
    }
    const dropped = cluster.droppedReplies[before];
    const mend = () => cluster.dropCommitReply(0);
    if (dropped) return { target: `${dropped.call} on node ${dropped.node}`, mend };
    mend();
    return undefined;
  },
} satisfies Record<string, LocalFault>;

export const partitionFaults = {
  /** The victim's side is never the majority. Mostly, clients still reach it. */
  partition: (strike) => {
    const { cluster, node, random } = strike;
    const others = othersOf(strike);
    const side = [node.id, ...others.splice(0, random.integer(0, (others.length - 1) >> 1))];
    const from = random.chance(0.25) ? [...others, 'clients' as const] : others;
    return {
      target: `${side.join(', ')} | ${from.join(', ')}`,
      mend: cluster.partition(side, { from }),
    };
  },
  'one-way-partition': (strike) => {
    const sides = [[strike.node.id], othersOf(strike)];
    const [mute = [], from = []] = strike.random.shuffle(sides);
    const mend = strike.cluster.partition(mute, { from, oneWay: true });
    return { target: `from ${mute.join(', ')} to ${from.join(', ')}`, mend };
  },
} satisfies Record<string, LocalFault>;

/** Two sides are cut off from each other, and one node still reaches both. */
export const bridgePartition: LocalFault = (strike) => {
  const [bridge, ...others] = othersOf(strike);
  const side = [strike.node.id, ...others.splice(0, (others.length - 1) >> 1)];
  const mend = strike.cluster.partition(side, { from: others });
  return { target: `${side.join(', ')} | ${others.join(', ')}, bridged by ${bridge}`, mend };
};
