/** What the commands can ask of the keeper. Each call takes and gives plain data. */
import type { LinkOptions, ProcessCluster } from '../../server/faults/process-cluster.ts';
import type { Party } from '../../server/faults/proxy-network.ts';
import type { LocalMember } from '../../server/local-layout.ts';

type Link = LinkOptions & { readonly side: readonly Party[] };

export function keeperCalls(cluster: ProcessCluster) {
  /** A mistake in one id leaves all the nodes alone. */
  const nodes = (ids: readonly number[]) => ids.map((id) => cluster.node(id));
  return {
    async launch(member: LocalMember) {
      const known = cluster.nodes.find(({ id }) => id === member.id);
      await (known ?? (await cluster.add(member.id, member))).start();
    },
    kill: (ids: readonly number[]) => Promise.all(nodes(ids).map((node) => node.kill())),
    freeze: (ids: readonly number[]) => nodes(ids).forEach((node) => node.freeze()),
    thaw: (ids: readonly number[]) => nodes(ids).forEach((node) => node.thaw()),
    reset: (ids: readonly number[]) => nodes(ids).map(({ id }) => cluster.resetConnections(id)),
    jumpClock: ({ ids, byMs }: { ids: readonly number[]; byMs: number }) =>
      nodes(ids).forEach((node) => node.jumpClock(byMs)),
    partition: (link: Link) => void cluster.partition(link.side, link),
    delay: (link: Link & { delayMs: number }) => void cluster.delay(link.side, link.delayMs, link),
    dropCommitReply: (count: number) => cluster.dropCommitReply(count),
    mend: () => cluster.mend(),
    describe: () => ({
      nodes: cluster.nodes.map(({ id, running, frozen, clockOffsetMs }) => {
        const state = frozen ? 'frozen' : running ? 'running' : 'down';
        return { id, state, clockOffsetMs };
      }),
      links: cluster.network.obstacles.map(({ from, to, delayMs }) => ({
        from,
        to,
        delayMs: delayMs === Infinity ? null : delayMs,
      })),
      repliesToDrop: cluster.network.repliesToDrop,
      droppedReplies: cluster.droppedReplies,
    }),
  };
}

export type KeeperCalls = ReturnType<typeof keeperCalls>;
