/** Draining and removing nodes. Each step checks what is left to do, so a command can be run again. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '../../client/index.ts';
import { KeelsonError } from '../../model/errors.ts';
import { ClusterFolder } from '../local-cluster/cluster-folder.ts';
import { stopNodes } from '../local-cluster/node-processes.ts';
import { print, remark } from '../output.ts';
import { withProgress } from '../progress.ts';
import { withClient } from '../with-client.ts';
import { carryOut, POLL_MS, printPlan, untilMoved } from './carry-out.ts';
import type { MoveFlags } from './flags.ts';

const named = (ids: readonly number[]) => `node${ids.length > 1 ? 's' : ''} ${ids.join(', ')}`;

export const drain = (ids: number[], flags: MoveFlags & { undo?: boolean }): Promise<void> =>
  withClient(flags, async (client) => {
    if (!flags.undo) return printPlan(await moveOff(client, ids, flags), flags);
    for (const id of ids) await client.placement.setDraining(id, false);
    print(flags, { nodes: ids }, () => `New replicas may go to ${named(ids)} again.`);
  });

async function moveOff(client: Client, ids: readonly number[], flags: MoveFlags) {
  const { placement } = client;
  // Nothing is marked if the others could not take the replicas.
  let plan = await placement.planMoves({ without: ids, balance: false });
  if (flags.dryRun) return plan;
  for (const id of ids) await placement.setDraining(id, true);
  plan = await placement.planMoves({ balance: false });
  await carryOut(client, plan, flags);
  if (flags.wait !== false) await untilEmpty(client, ids);
  return plan;
}

/** A move that began earlier, or one that was taken back, may still rest on a copy there. */
async function untilEmpty(client: Client, ids: readonly number[]): Promise<void> {
  const findHolder = async () =>
    (await client.placement.checkHealth()).nodes.find(
      ({ id, replicaCount }) => ids.includes(id) && replicaCount > 0,
    );
  if (!(await findHolder())) return;
  await untilMoved(client, () => true);
  const holder = await findHolder();
  if (holder) {
    throw new KeelsonError(
      'BROKER_IN_USE',
      `Node ${holder.id} still holds replicas. Run this again.`,
    );
  }
}

export const remove = (given: number[], flags: MoveFlags): Promise<void> =>
  withClient(flags, async (client) => {
    const ids = [...new Set(given)];
    const folder = flags.dir === undefined ? undefined : ClusterFolder.open(flags.dir);
    const { brokers } = await client.describeCluster();
    if (!brokers.some(({ id, roles }) => !ids.includes(id) && roles.includes('controller'))) {
      throw new KeelsonError('BROKER_IN_USE', 'No node that can vote would be left.');
    }
    const plan = await moveOff(client, ids, flags);
    if (flags.dryRun) return printPlan(plan, flags);
    await takeVotes(client, ids);

    if (folder) await stopNodes(folder.dir, ids);
    const running = async () =>
      (await client.describeCluster()).brokers.filter(
        ({ id, fenced }) => !fenced && ids.includes(id),
      );
    if (!folder && (await running()).length > 0) {
      remark(
        `Nothing depends on ${named(ids)} any more. Stop ${ids.length > 1 ? 'them' : 'it'} now.`,
      );
    }
    const untilStopped = async () => {
      while ((await running()).length > 0) await sleep(POLL_MS);
    };
    await withProgress(() => `Waiting for ${named(ids)} to stop`, untilStopped());
    for (const id of ids) {
      await client.placement.unregister(id);
      folder?.forget(id);
    }
    print(flags, { removed: ids }, () => `Removed ${named(ids)}.`);
  });

/** Observers take their seats, as far as the quorum would else have fewer than three. */
async function takeVotes(client: Client, ids: readonly number[]): Promise<void> {
  const voters = new Set((await client.describeQuorum()).voters.map(({ id }) => id));
  const { brokers } = await client.describeCluster();
  const heirs = brokers.filter(
    ({ id, fenced, draining, roles }) =>
      !voters.has(id) && !fenced && !draining && roles.includes('controller'),
  );
  // Those that are down go first, since the quorum needs a live majority at every step.
  const leaving = brokers
    .filter(({ id }) => voters.has(id) && ids.includes(id))
    .sort((a, b) => Number(b.fenced) - Number(a.fenced));
  for (const { id } of leaving) {
    const heir = voters.size <= 3 ? heirs.shift() : undefined;
    if (heir) {
      await client.addVoter(heir.id);
      voters.add(heir.id);
    }
    await client.removeVoter(id);
    voters.delete(id);
    remark(heir ? `Node ${heir.id} votes in place of node ${id}.` : `Node ${id} no longer votes.`);
  }
}
