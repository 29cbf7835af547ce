import { KeelsonError } from '../../model/errors.ts';
import type { Client } from '../../client/index.ts';
import type { Pace } from '../workloads/pace.ts';
import { orRefusal } from '../workloads/recorder.ts';
import type { TopicPlan } from '../workloads/workload.ts';
import type { Copies } from './copies.ts';
import type { SeededRandom } from './seeded-random.ts';
import type { SimulatedCluster } from './simulated-cluster.ts';
import type { SimulatedNode } from './simulated-node.ts';

/** One use of a fault. */
export interface Strike {
  readonly cluster: SimulatedCluster;
  readonly random: SeededRandom;
  readonly victim: SimulatedNode;
  readonly durationMs: number;
  readonly operator: Client;
  readonly copies: Copies;
  readonly pace: Pace;
  readonly topics: readonly TopicPlan[];
  /** These are never removed from the voters. The others come and go. */
  readonly lastingVoters: readonly number[];
}

type Mend = () => unknown;

/** Returns what mends the damage once its time is up, or undefined if there was nothing to hit. */
export type Fault = (strike: Strike) => Mend | undefined | Promise<Mend | undefined>;

export const nothingToMend: Mend = () => {};

const HOUR_MS = 3_600_000;
const MAX_STOP_MS = 60_000;
const TEARING_RUSH_MS = 10;
const TEARING_PATIENCE_MS = 500;

export function takeDown(
  nodes: readonly SimulatedNode[],
  how: 'crash' | 'losePower' | 'wipe',
): Mend {
  for (const node of nodes) node[how]();
  return () => {
    for (const node of nodes) if (node.state === 'down') void node.start();
  };
}

export async function stopCleanly({ cluster, victim }: Strike): Promise<void> {
  let exited = false;
  void victim.stop().then(() => (exited = true));
  await cluster.until(`node ${victim.id} stops`, () => exited, MAX_STOP_MS);
}

/** The victim, and some but not all of the others. */
function sideOf({ cluster, random, victim }: Strike): SimulatedNode[] {
  const others = random.shuffle(cluster.others(victim));
  return [victim, ...others.slice(0, random.integer(0, Math.floor((others.length - 1) / 2)))];
}

function streamsOf({ cluster, victim: { host, endpoints } }: Strike) {
  return cluster.network.streams.filter(
    ({ dialler, address }) => dialler === host || address === endpoints.peer,
  );
}

async function operate(call: Promise<unknown>): Promise<Mend | undefined> {
  return (await orRefusal(call)) instanceof KeelsonError ? undefined : nothingToMend;
}

/**
 * Whether every disk is as good as new. A node is ready only once its view holds its own
 * registration, so the view of a node that was wiped cannot be from before the wipe.
 */
export function isWhole({ cluster, lastingVoters }: Strike): boolean {
  return cluster.nodes.every((node) => {
    if (node.state !== 'ready') return false;
    const { voters, brokers, topicsById } = node.operations.cluster;
    const partitions = [...topicsById.values()].flatMap((topic) => topic.partitions);
    return (
      partitions.every(
        ({ isr, doubted, replicas }) => isr.length === replicas.length && doubted.length === 0,
      ) &&
      voters.every(({ id, diskId }) => brokers.get(id)?.voterDiskId === diskId) &&
      lastingVoters.every((id) => voters.some((voter) => voter.id === id))
    );
  });
}

const onRunning =
  (fault: Fault): Fault =>
  (strike) =>
    strike.victim.state === 'down' ? undefined : fault(strike);

/** The faults that a node by itself can suffer. */
export const nodeFaults = {
  crash: onRunning(({ victim }) => takeDown([victim], 'crash')),
  'crash-all': ({ cluster }) => takeDown(cluster.nodes, 'crash'),
  'power-loss': onRunning(({ victim }) => takeDown([victim], 'losePower')),
  'power-loss-all': ({ cluster }) => takeDown(cluster.nodes, 'losePower'),
  /** Power that fails at a random moment hardly ever finds a journal commit under way. */
  'torn-write': onRunning(async ({ pace, victim }) => {
    pace.rush(TEARING_RUSH_MS);
    const isWriting = await victim.disk.nextLongWrite(TEARING_PATIENCE_MS);
    return isWriting && victim.state !== 'down' ? takeDown([victim], 'losePower') : undefined;
  }),
  /** What recovery read back from the page cache, and did not sync, is then lost. */
  'crash-then-power-loss': onRunning(async ({ cluster, random, victim }) => {
    takeDown([victim], 'crash')();
    await cluster.sleep(random.pick([10, 100, 1000]) * random.fraction());
    return takeDown(random.pick([[victim], cluster.nodes]), 'losePower');
  }),
  'clean-stop': onRunning(async (strike) => {
    await stopCleanly(strike);
    return takeDown([strike.victim], 'crash');
  }),
  pause: onRunning(({ victim }) => {
    victim.pause();
    return () => victim.resume();
  }),
  'disk-stall': onRunning(({ victim, random, durationMs }) => {
    victim.disk.stall(random.chance(0.15) ? 12_000 : durationMs);
    return nothingToMend;
  }),
  'clock-jump': onRunning(({ victim, random }) => {
    victim.jumpClock(random.integer(-HOUR_MS, HOUR_MS));
    return nothingToMend;
  }),
} satisfies Record<string, Fault>;

export const clusterFaults = {
  ...nodeFaults,
  partition: (strike) => strike.cluster.separate(sideOf(strike)),
  'one-way-partition': ({ cluster, random, victim }) =>
    random.chance(0.5)
      ? cluster.cut([victim], cluster.others(victim))
      : cluster.cut(cluster.others(victim), [victim]),
  /** The nodes that are on neither side reach both. */
  'partial-partition': ({ cluster, random, victim }) => {
    const others = random.shuffle(cluster.others(victim));
    const unreachable = others.slice(0, random.integer(1, Math.max(1, others.length - 1)));
    return cluster.separate([victim], unreachable);
  },
  'broken-streams': (strike) => {
    const streams = streamsOf(strike).filter(() => strike.random.chance(0.5));
    for (const stream of streams) stream.reset();
    return streams.length > 0 ? nothingToMend : undefined;
  },
  'delayed-streams': (strike) => {
    const { random, durationMs } = strike;
    const streams = streamsOf(strike).filter(() => random.chance(0.3));
    for (const stream of streams) stream.delay(random.pick(['dialler', 'acceptor']), durationMs);
    return streams.length > 0 ? nothingToMend : undefined;
  },
  'quorum-transfer': ({ cluster, operator, victim }) =>
    victim === cluster.controller
      ? undefined
      : operate(operator.transferQuorumLeadership(victim.id)),
  'voter-change': ({ cluster, operator, random, lastingVoters }) => {
    const free = cluster.nodes.filter(({ id }) => !lastingVoters.includes(id));
    const voters = cluster.controller?.operations.cluster.voters;
    if (!voters || free.length === 0) return undefined;
    const { id } = random.pick(free);
    const votes = voters.some((voter) => voter.id === id);
    return operate(votes ? operator.removeVoter(id) : operator.addVoter(id));
  },
  wipe: (strike) => (isWhole(strike) ? takeDown([strike.victim], 'wipe') : undefined),
} satisfies Record<string, Fault>;
