/** An operator who moves replicas about. Nothing waits for a move, so it meets the faults that follow. */
import { targetOf } from '../../model/cluster.ts';
import type { Result, Success } from '../../model/errors.ts';
import type { PlacementOperations } from '../../model/placement-operations.ts';
import { nothingToMend, type Fault, type Strike } from './faults.ts';

const TIMEOUT_MS = 2000;

/** Asks any node. Gives undefined if it refuses, or dies first. */
async function ask<Value>(
  { cluster, random }: Strike,
  call: (placement: PlacementOperations) => Promise<Result<Value>>,
): Promise<Success<Value> | undefined> {
  if (cluster.readyNodes.length === 0) return undefined;
  const asking = call(random.pick(cluster.readyNodes).operations.placement);
  const result = await Promise.race([asking, cluster.sleep(TIMEOUT_MS + 500)]);
  return result?.ok ? result : undefined;
}

async function move(strike: Strike, moves: Parameters<PlacementOperations['move']>[0]['moves']) {
  if (moves.length === 0) return undefined;
  const result = await ask(strike, (placement) => placement.move({ moves }, TIMEOUT_MS));
  return result?.value.some(({ ok }) => ok) ? nothingToMend : undefined;
}

const somePartitions = ({ cluster, random }: Strike) =>
  random
    .shuffle(
      cluster.topics.flatMap(({ name: topic, partitions }) =>
        partitions.map((state, partition) => ({ topic, partition, state })),
      ),
    )
    .slice(0, random.integer(1, 3));

/** To any nodes, in any order. A partition that is already moving is redirected. */
function scatter(strike: Strike, countAfter: (count: number) => number) {
  const ids = strike.cluster.nodes.map(({ id }) => id);
  return somePartitions(strike).map(({ topic, partition, state }) => ({
    topic,
    partition,
    replicas: strike.random.shuffle(ids).slice(0, countAfter(targetOf(state).length)),
  }));
}

/** Where disks are wiped, three voters are kept, and three replicas must be too. */
function otherCount({ cluster, random, lastingVoters }: Strike): number {
  return random.integer(lastingVoters.length, cluster.nodes.length);
}

export const placementFaults = {
  'move-replicas': (strike) =>
    move(
      strike,
      scatter(strike, (count) => count),
    ),
  'change-replica-count': (strike) =>
    move(
      strike,
      scatter(strike, () => otherCount(strike)),
    ),
  'cancel-move': async (strike) => {
    const { cluster, random } = strike;
    const moves = scatter(strike, () => otherCount(strike));
    const moving = move(strike, moves);
    await cluster.sleep(random.pick([5, 30, 200]) * random.fraction());
    const cancels = moves.map((one) => ({ ...one, replicas: undefined }));
    return (await Promise.all([moving, move(strike, cancels)])).find(Boolean);
  },
  'elect-preferred': async (strike) => {
    const result = await ask(strike, (placement) => placement.electLeaders(undefined, TIMEOUT_MS));
    return result?.value.length ? nothingToMend : undefined;
  },
  /** Always the last node, and only if topics can be made without it: its return may be lost. */
  drain: async (strike) => {
    const { cluster } = strike;
    const { id } = cluster.nodes.at(-1)!;
    if (id <= Math.max(3, ...strike.topics.map(({ replicas }) => replicas))) return undefined;
    const setDraining = (isDraining: boolean) =>
      ask(strike, (placement) => placement.setDraining(id, isDraining, TIMEOUT_MS));
    if (!(await setDraining(true))) return undefined;
    const plan = await ask(strike, (placement) =>
      placement.planMoves({ balance: false }, TIMEOUT_MS),
    );
    if (plan)
      await move(
        strike,
        plan.value.map(({ to, ...one }) => ({ ...one, replicas: to })),
      );
    return () => setDraining(false);
  },
} satisfies Record<string, Fault>;
