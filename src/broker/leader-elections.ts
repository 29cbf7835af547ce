/** Gives partitions back to their preferred replicas. Each leader hands over by itself, as when it stops. */
import { wire } from '#generated/internal';
import type { ClusterImage } from '../metadata/image.ts';
import { unknownTopic } from '../metadata/topic-rules.ts';
import { canLead } from '../model/cluster.ts';
import { failure, success, type Result } from '../model/errors.ts';
import { inSlices } from '../model/in-slices.ts';
import type { ElectionOutcome, NamedPartition } from '../model/placement-operations.ts';
import type { Clock } from '../platform/ports.ts';
import type { NodeCalls } from './node-calls.ts';
import type { Replicas } from './replicas.ts';
import type { Retries } from './retries.ts';
import { missingPartition } from './router.ts';

export interface ElectionOptions {
  readonly image: ClusterImage;
  readonly calls: NodeCalls;
  readonly replicas: Replicas;
  readonly retries: Retries;
  readonly clock: Clock;
}

const SERVICE = 'hand-over';
const REPEAT_MS = 1000;

export function serveHandOvers({ image, calls, replicas, clock }: ElectionOptions): void {
  calls.serve(SERVICE, (payload, _, reply) => {
    const partitions: wire.PartitionId[] = wire.Partitions.decode(payload).partitions;
    inSlices(clock, partitions, ({ topicId, partition }) => {
      const topic = image.topicsById.get(topicId)?.name;
      // By now the preferred replica may be this one, or be unable to lead.
      if (topic === undefined || !check(image, { topic, partition }).ok) return;
      replicas.get(topicId, partition)?.actor.send({ type: 'handOver' });
    });
    reply(success(Buffer.alloc(0)));
  });
}

/** Who has to hand the partition over, or why nobody does. */
function check(image: ClusterImage, { topic: name, partition }: NamedPartition) {
  const topic = image.topicsByName.get(name);
  if (!topic) return unknownTopic(name);
  const state = topic.partitions[partition];
  if (!state) return missingPartition(image, topic.id, partition);
  const preferred = state.replicas[0]!;
  const whose = `Node ${preferred}, the preferred replica of ${name}/${partition},`;
  if (state.leader === preferred) return failure('ELECTION_NOT_NEEDED', `${whose} leads already.`);
  if (!canLead(image, state, preferred)) {
    return failure('PREFERRED_LEADER_NOT_AVAILABLE', `${whose} is down, full or out of sync.`);
  }
  return success({ topicId: topic.id, leader: state.leader });
}

/** The metadata has just been refreshed. */
export async function electLeaders(
  { image, calls, retries, clock }: ElectionOptions,
  named: readonly NamedPartition[] | undefined,
  deadlineMs: number,
): Promise<ElectionOutcome[]> {
  const wanted =
    named ??
    Array.from(image.partitions())
      .filter(({ state }) => state.leader !== state.replicas[0])
      .map(({ topic, index }) => ({ topic: topic.name, partition: index }));
  const results = new Map<NamedPartition, Result<void>>();
  const pending = new Set(wanted);
  let askedAtMs = -Infinity;
  for (let isFirst = true; ; isFirst = false) {
    const byLeader = new Map<number, wire.PartitionId.$Properties[]>();
    for (const one of pending) {
      const found = check(image, one);
      if (found.ok) {
        const { leader, topicId } = found.value;
        const led = byLeader.get(leader) ?? [];
        if (led.push({ topicId, partition: one.partition }) === 1) byLeader.set(leader, led);
        continue;
      }
      pending.delete(one);
      results.set(
        one,
        !isFirst && found.code === 'ELECTION_NOT_NEEDED' ? success(undefined) : found,
      );
    }
    const nowMs = clock.monotonicMs();
    if (pending.size === 0 || nowMs >= deadlineMs || retries.isClosed) break;
    for (const [leader, partitions] of nowMs - askedAtMs >= REPEAT_MS ? byLeader : []) {
      askedAtMs = nowMs;
      const payload = wire.Partitions.encode({ partitions }).finish() as Buffer;
      calls.call(leader, SERVICE, payload, nowMs + REPEAT_MS, () => {});
    }
    await new Promise<void>((resolve) => retries.add(resolve));
  }
  const timedOut = failure('TIMED_OUT', 'The leader did not hand over in time.', 'unknown');
  return wanted.map((one) => ({ ...one, result: results.get(one) ?? timedOut }));
}
