import { Client } from '../../client/index.ts';
import { KeelsonError } from '../../model/errors.ts';
import { findHolder, type Aim } from '../../server/faults/aims.ts';
import type { Party } from '../../server/faults/proxy-network.ts';
import type { OutputFlags } from '../declare.ts';
import { counted, print, table } from '../output.ts';
import { startDeadNodes } from './bring-up.ts';
import { ClusterFolder } from './cluster-folder.ts';
import type { KeeperCalls } from './keeper-calls.ts';
import { askKeeper } from './keeper-link.ts';

const AIM_TIMEOUT_MS = 10_000;

/** One use of `keelson cluster fault`. */
export class FaultSession {
  readonly #folder: ClusterFolder;

  constructor(dir: string) {
    this.#folder = ClusterFolder.open(dir);
    if (this.#folder.takesFaults) return;
    const message = `The cluster in ${dir} takes no faults. "keelson cluster up --faults" makes one that does.`;
    throw new KeelsonError('INVALID_REQUEST', message);
  }

  ask<Name extends keyof KeeperCalls>(name: Name, argument: Parameters<KeeperCalls[Name]>[0]) {
    return askKeeper(this.#folder.dir, name, argument);
  }

  /** Puts the id of its holder in the place of each role. */
  async resolve<Plain extends Party>(named: readonly (Plain | Aim)[]): Promise<(Plain | number)[]> {
    const bootstrap = this.#folder.members.map(({ grpc }) => grpc);
    const client = new Client({ bootstrap, timeoutMs: AIM_TIMEOUT_MS });
    const found = named.map(async (one) =>
      typeof one === 'object' ? findHolder(client, one) : one,
    );
    return [...new Set(await Promise.all(found).finally(() => client.close()))];
  }

  /** These nodes, or all that are down. */
  start(ids?: readonly number[]): Promise<void> {
    return startDeadNodes(
      this.#folder,
      ids?.map((id) => this.#folder.member(id)),
    );
  }

  async printFaults(flags: OutputFlags): Promise<void> {
    const faults = await this.ask('describe', undefined);
    const { members } = this.#folder;
    const nodes = members.flatMap(
      (member) => faults.nodes.find(({ id }) => id === member.id) ?? [],
    );
    const { links, repliesToDrop, droppedReplies } = faults;
    const rows = nodes.map(({ id, state, clockOffsetMs: ms }) => [
      id,
      state,
      ms === 0 ? null : `${ms > 0 ? '+' : ''}${ms / 1000} s`,
    ]);
    const lines = [
      table(['NODE', 'STATE', 'CLOCK'], rows),
      ...links.map(({ from, to, delayMs }) => {
        const effect = delayMs === null ? 'cut' : `delayed by ${delayMs} ms`;
        return `From ${from.join(', ')} to ${to.join(', ')}: ${effect}`;
      }),
      ...droppedReplies.map(({ node, call }) => `Dropped: the reply of node ${node} to ${call}`),
      ...(repliesToDrop > 0
        ? [`To drop: the reply to the next ${counted(repliesToDrop, 'commit')}`]
        : []),
    ];
    print(flags, { ...faults, nodes }, () => lines.join('\n'));
  }
}
