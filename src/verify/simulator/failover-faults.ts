/** Faults of several steps, which bring about the failovers that single faults seldom do. */
import { NO_NODE } from '../../model/ids.ts';
import { stopCleanly, takeDown, type Fault, type Strike } from './faults.ts';
import type { SimulatedNode } from './simulated-node.ts';

const PATIENCE_MS = 3000;
const POLL_MS = 50;
const RUSH_MS = 16;

async function waitUntil({ cluster }: Strike, isSo: () => boolean): Promise<void> {
  for (let waitedMs = 0; waitedMs < PATIENCE_MS && !isSo(); waitedMs += POLL_MS) {
    await cluster.sleep(POLL_MS);
  }
}

/** Some other node knows a successor for all that this one led, and that can have one. */
const isSucceeded = ({ cluster }: Strike, old: SimulatedNode) =>
  cluster.readyNodes.some(
    ({ id, operations: { controllerId, cluster: view } }) =>
      id !== old.id &&
      ![old.id, NO_NODE].includes(controllerId) &&
      [...view.topicsById.values()].every(({ partitions }) =>
        partitions.every(({ leader, isr }) => leader !== old.id || isr.length === 1),
      ),
  );

async function keepClientsBusy({ cluster, pace }: Strike): Promise<void> {
  pace.rush(RUSH_MS);
  await cluster.sleep(3 * RUSH_MS);
}

export const failoverFaults = {
  /** It takes writes that cannot commit, and is still asked after others have taken over. */
  depose: async (strike) => {
    const { cluster, victim } = strike;
    if (victim.state !== 'ready') return undefined;
    const mend = cluster.separate([victim]);
    await keepClientsBusy(strike);
    await waitUntil(strike, () => isSucceeded(strike, victim));
    await keepClientsBusy(strike);
    await keepClientsBusy(strike);
    return mend;
  },
  /** One follower misses the victim's last writes. Mostly it is one that is next in line to lead. */
  'lag-then-crash': async (strike) => {
    const { cluster, random, victim, pace } = strike;
    if (victim.state !== 'ready') return undefined;
    pace.rush(RUSH_MS);
    await pace.nextCommit(300);
    const led = cluster.topics.flatMap(({ partitions }) =>
      partitions.filter(({ leader }) => leader === victim.id),
    );
    const heirs = led.flatMap(
      ({ isr, replicas }) => replicas.find((id) => id !== victim.id && isr.includes(id)) ?? [],
    );
    const laggard = random.pick([...heirs, random.pick(cluster.others(victim)).id]);
    const mend = cluster.separate([victim], [cluster.node(laggard)]);
    await keepClientsBusy(strike);
    const restart = takeDown([victim], 'crash');
    await waitUntil(strike, () => isSucceeded(strike, victim));
    mend();
    return restart;
  },
  /** Two sides cannot reach each other. A node that is too far behind to stand returns to both at once. */
  'split-vote': async (strike) => {
    const { cluster, random, victim } = strike;
    const others = random.shuffle(cluster.others(victim));
    if (victim.state !== 'ready' || others.length < 2) return undefined;
    const { offset } = victim.operations.cluster;
    // After a crash it would be in doubt, and its vote would not count.
    await stopCleanly(strike);
    const restart = takeDown([victim], 'crash');
    await waitUntil(strike, () =>
      cluster.readyNodes.every((node) => node.operations.cluster.offset > offset),
    );
    const middle = others.length >> 1;
    const mend = cluster.separate(others.slice(0, middle), others.slice(middle));
    await waitUntil(strike, () =>
      cluster.readyNodes.every((node) => node.operations.controllerId === NO_NODE),
    );
    restart();
    await cluster.sleep(300);
    return mend;
  },
} satisfies Record<string, Fault>;
