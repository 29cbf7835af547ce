/** What a node tells of the replicas that it holds. */
import { wire } from '#generated/internal';
import { success, type Result } from '../model/errors.ts';
import type { Uuid } from '../model/ids.ts';
import type { HeldReplicas } from '../model/operations.ts';
import type { NodeCalls } from './node-calls.ts';
import type { UpkeepOptions } from './upkeep.ts';

const SERVICE = 'replicas';

export function serveHeldReplicas({ settings, image, folder, replicas, calls }: UpkeepOptions) {
  calls.serve(SERVICE, (payload, _, reply) => {
    const { topicIds, allTopics } = wire.ReplicasCall.decode(payload);
    const held = [...(allTopics ? image.topicsById.keys() : new Set(topicIds))].flatMap((topicId) =>
      (image.topicsById.get(topicId)?.partitions ?? []).flatMap((_state, partition) => {
        const found = replicas.get(topicId, partition)?.partition;
        if (!found) return [];
        const { log, startOffset, highWatermark } = found;
        const { bytes, endOffset } = log;
        const damage = log.damage.map((range) => ({ ...range, startOffset: range.baseOffset }));
        return [{ topicId, partition, bytes, startOffset, highWatermark, endOffset, damage }];
      }),
    );
    const answer = { ...folder.logs.space, path: settings['log.dirs'], replicas: held };
    reply(success(wire.HeldReplicas.encode(answer).finish() as Buffer));
  });
}

export function askHeldReplicas(
  calls: NodeCalls,
  nodeId: number,
  topicIds: readonly Uuid[] | undefined,
  deadlineMs: number,
): Promise<Result<HeldReplicas>> {
  const call = { topicIds: [...(topicIds ?? [])], allTopics: !topicIds };
  const payload = wire.ReplicasCall.encode(call).finish() as Buffer;
  return new Promise((resolve) =>
    calls.call(nodeId, SERVICE, payload, deadlineMs, (result) =>
      resolve(result.ok ? success(wire.HeldReplicas.decode(result.value)) : result),
    ),
  );
}
