/** What each node tells of its replicas that do not work as they should. */
import { wire } from '#generated/internal';
import { whyHalted } from '../actors/replica/doubt.ts';
import type { Trouble } from '../metadata/survey.ts';
import type { ClusterView } from '../model/cluster.ts';
import { success, type Result } from '../model/errors.ts';
import { describeDamage } from '../replication/mending.ts';
import type { NodeCalls } from './node-calls.ts';
import type { Repairs } from './repairs.ts';
import type { Replica, Replicas } from './replicas.ts';

const SERVICE = 'troubles';

export function serveTroubles(calls: NodeCalls, replicas: Replicas, repairs: Repairs): void {
  calls.serve(SERVICE, (_payload, _, reply) => {
    const troubles = [];
    for (const replica of replicas.all()) {
      const { log } = replica.partition;
      const found = troubleOf(replica, repairs);
      if (found) troubles.push({ ...log.name, ...found, damage: [...log.damage] });
    }
    reply(success(wire.Troubles.encode({ troubles }).finish() as Buffer));
  });
}

function troubleOf(
  replica: Replica,
  repairs: Repairs,
): Pick<Trouble, 'kind' | 'reason'> | undefined {
  const { label, log, highWatermark } = replica.partition;
  const now = replica.actor.getSnapshot();
  if (
    now.matches({ inquiring: 'halted' }) ||
    (now.matches('mending') && repairs.hasGivenUp(replica))
  ) {
    return { kind: 'halted', reason: whyHalted(now.context) };
  }
  if (now.matches({ inquiring: 'alone' })) {
    const reason = `${label} cannot tell whether its log is whole until it hears more of nodes ${replica.state.isr.join(', ')}.`;
    return { kind: 'alone', reason };
  }
  if (now.matches({ follower: 'forked' })) {
    const reason = `A replica of ${label} knows that records before offset ${highWatermark} committed, and its leader lacks some.`;
    return { kind: 'forked', reason };
  }
  if (log.damage.length === 0) return undefined;
  const reason = `Offsets ${describeDamage(log.damage)} of ${label} are damaged.`;
  return { kind: repairs.hasGivenUp(replica) ? 'damaged' : 'mending', reason };
}

/** Asks every live node. */
export async function gatherTroubles(calls: NodeCalls, cluster: ClusterView, deadlineMs: number) {
  const troubles: Trouble[] = [];
  const unheard: number[] = [];
  const ask = async (nodeId: number) => {
    const answer = await new Promise<Result<Buffer>>((reply) =>
      calls.call(nodeId, SERVICE, Buffer.alloc(0), deadlineMs, reply),
    );
    if (!answer.ok) return void unheard.push(nodeId);
    for (const found of wire.Troubles.decode(answer.value).troubles) {
      const { topicId, partition, reason } = found;
      const topic = cluster.topicsById.get(topicId);
      if (!topic) continue;
      const damage = found.damage.map(({ baseOffset, endOffset }) => ({ baseOffset, endOffset }));
      const label = `${topic.name}/${partition}`;
      const kind = found.kind as Trouble['kind'];
      troubles.push({ nodeId, topicId, partition, label, kind, reason, damage });
    }
  };
  await Promise.all(
    [...cluster.brokers.values()].flatMap(({ id, fenced }) => (fenced ? [] : ask(id))),
  );
  return { troubles, unheard };
}
