import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { BrokerDescription, Client } from '../../client/index.ts';
import { KeelsonError } from '../../model/errors.ts';
import type { NodeHealth } from '../../model/placement-operations.ts';
import { spawnTethered } from '../../server/faults/tether.ts';
import type { ClientFlags } from '../declare.ts';
import { startDeadNodes } from '../local-cluster/bring-up.ts';
import { ClusterFolder } from '../local-cluster/cluster-folder.ts';
import { stopNodes } from '../local-cluster/node-processes.ts';
import { counted, print, remark } from '../output.ts';
import { withProgress } from '../progress.ts';
import { withClient } from '../with-client.ts';
import { POLL_MS } from './carry-out.ts';

interface Flags extends ClientFlags {
  readonly command?: string;
  readonly node?: readonly number[];
  readonly allowDowntime?: boolean;
  readonly patience: number;
}

export async function restartInTurn(flags: Flags): Promise<void> {
  const restart = restarterOf(flags);
  await withClient(flags, async (client) => {
    const { brokers, controllerId } = await client.describeCluster();
    const stranger = flags.node?.find((id) => !brokers.some((broker) => broker.id === id));
    if (stranger !== undefined) {
      throw new KeelsonError(
        'UNKNOWN_BROKER',
        `Node ${stranger} is not registered in this cluster.`,
      );
    }
    // Those that are down cost nothing, and the controller goes last so that it moves only once.
    const turnOf = ({ id, fenced }: BrokerDescription) =>
      fenced ? 0 : id === controllerId ? 2 : 1;
    const order = brokers
      .filter(({ id }) => flags.node?.includes(id) ?? true)
      .sort((a, b) => turnOf(a) - turnOf(b));
    const { nodes } = await client.placement.checkHealth();
    const needed = nodes.find(
      ({ id, isIndispensable }) => isIndispensable && order.some((one) => one.id === id),
    );
    if (needed && !flags.allowDowntime) {
      const message = `Node ${needed.id} cannot restart unnoticed. ${needed.stopRisk} Add replicas or voters, or give --allow-downtime.`;
      throw new KeelsonError('BROKER_IN_USE', message);
    }

    for (const broker of order) {
      const { id } = broker;
      const { epoch } = await until(client, flags, id, `node ${id} can be spared`, (node, all) => {
        const isUnavoidable = flags.allowDowntime && node.isIndispensable;
        return isUnavoidable && all.every(({ isCaughtUp }) => isCaughtUp) ? '' : node.stopRisk;
      });
      remark(`Restarting node ${id}.`);
      await restart(broker);
      await until(client, flags, id, `node ${id} is back`, (node) =>
        node.epoch === epoch ? 'It has not registered as a new process.' : '',
      );
      // One that was down may be unable to catch up until the others that are down are back too.
      const down = order.filter(({ fenced }) => fenced);
      const due = !broker.fenced ? [broker] : broker === down.at(-1) ? down : [];
      for (const one of due) {
        await until(client, flags, one.id, `node ${one.id} is in sync`, ({ isCaughtUp }) =>
          isCaughtUp ? '' : 'It has not caught up.',
        );
      }
    }
    await client.placement.electLeaders();
    const restarted = order.map(({ id }) => id);
    print(flags, { restarted }, () => `Restarted ${counted(restarted.length, 'node')}.`);
  });
}

function restarterOf({
  dir,
  command,
  patience,
}: Flags): (broker: BrokerDescription) => Promise<void> {
  if (command !== undefined) return (broker) => runCommand(command, broker, patience);
  if (dir === undefined) {
    throw new KeelsonError(
      'INVALID_REQUEST',
      'Give --dir for a local cluster, or --command for any other.',
    );
  }
  const folder = ClusterFolder.open(dir);
  return async ({ id }) => {
    const member = folder.member(id);
    await stopNodes(dir, [id]);
    await startDeadNodes(folder, [member]);
  };
}

/** The node is named in the environment, so nothing that the cluster says is ever read as shell. */
async function runCommand(
  command: string,
  { id, grpc }: BrokerDescription,
  patienceMs: number,
): Promise<void> {
  const host = grpc.slice(0, grpc.lastIndexOf(':')).replace(/^\[(.*)\]$/, '$1');
  const env = { ...process.env, NODE_ID: String(id), NODE_HOST: host };
  const shell = spawnTethered(['sh', '-c', command], { env, stdout: 2, stderr: 2 });
  // All that it has started ends with it, or a late `ssh` could restart the node with nobody watching.
  const late = AbortSignal.timeout(patienceMs);
  late.addEventListener('abort', shell.cut);
  const [status, signal] = (await once(shell.child, 'exit')) as [number | null, string | null];
  late.removeEventListener('abort', shell.cut);
  shell.untie();
  if (status === 0) return;
  const ending = late.aborted
    ? `was killed, since it took over ${patienceMs / 1000} s`
    : `ended with ${signal ?? `status ${status}`}`;
  const message = `The command for node ${id} ${ending}. No further node was restarted.`;
  throw new KeelsonError(late.aborted ? 'TIMED_OUT' : 'CANCELLED', message);
}

/** Waits until `obstacleOf` finds none. The node that answers may itself be the one that restarts. */
async function until(
  { placement }: Client,
  { patience }: Flags,
  nodeId: number,
  what: string,
  obstacleOf: (node: NodeHealth, all: readonly NodeHealth[]) => string,
): Promise<NodeHealth> {
  const deadlineMs = performance.now() + patience;
  let obstacle = '';
  const poll = async () => {
    do {
      try {
        const { nodes } = await placement.checkHealth();
        const node = nodes.find(({ id }) => id === nodeId);
        obstacle = node ? obstacleOf(node, nodes) : 'It is not registered.';
        if (node && !obstacle) return node;
      } catch (error) {
        if (!(error instanceof KeelsonError && error.retriable)) throw error;
        obstacle = error.message;
      }
      await sleep(POLL_MS);
    } while (performance.now() < deadlineMs);
    const message = `Waited ${patience / 1000} s in vain until ${what}. ${obstacle} No further node was restarted.`;
    throw new KeelsonError('TIMED_OUT', message);
  };
  return withProgress(() => `Waiting until ${what}. ${obstacle}`, poll());
}
