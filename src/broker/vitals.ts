/** What a node tells of its own load and health. */
import { wire } from '#generated/internal';
import { replicaCountOf } from '../model/cluster.ts';
import { codecOf } from '../model/codec.ts';
import { success, type Result } from '../model/errors.ts';
import { NO_NODE } from '../model/ids.ts';
import { minInSyncReplicas } from '../model/settings.ts';
import type { NodeVitals } from '../model/vitals.ts';
import type { Intake } from './intake.ts';
import type { Meters } from './meters.ts';
import type { NodeCalls } from './node-calls.ts';
import type { Replicas } from './replicas.ts';
import type { UpkeepOptions } from './upkeep.ts';

const SERVICE = 'vitals';
const codec = codecOf<NodeVitals>(wire.NodeVitals);

export function serveVitals(node: UpkeepOptions, meters: Meters, intake: Intake) {
  const { calls, folder, replicas } = node;
  calls.serve(SERVICE, (_payload, _deadlineMs, reply) => {
    const { syncTimes, space } = folder.logs;
    const vitals = {
      ...meters.read(),
      ...surveyReplicas(replicas),
      partitions: countPartitions(node),
      syncTimes,
      unansweredBytes: intake.pendingBytes,
      diskFreeBytes: space.freeBytes,
      diskTotalBytes: space.totalBytes,
    };
    reply(success(codec.encode(vitals)));
  });
}

export function askVitals(calls: NodeCalls, nodeId: number, deadlineMs: number) {
  return new Promise<Result<NodeVitals>>((resolve) =>
    calls.call(nodeId, SERVICE, Buffer.alloc(0), deadlineMs, (result) =>
      resolve(result.ok ? success(codec.decode(result.value)) : result),
    ),
  );
}

function countPartitions({ image, settingsOf }: UpkeepOptions) {
  const counts = { all: 0, offline: 0, underReplicated: 0, underMinimum: 0 };
  for (const topic of image.topicsById.values()) {
    const settings = settingsOf(topic);
    for (const state of topic.partitions) {
      const { isr, leader } = state;
      const wanted = replicaCountOf(state);
      const live = isr.filter((id) => image.brokers.get(id)?.fenced === false).length;
      counts.all++;
      if (leader === NO_NODE) counts.offline++;
      if (live < wanted) counts.underReplicated++;
      if (live < minInSyncReplicas(settings, wanted)) counts.underMinimum++;
    }
  }
  return counts;
}

function surveyReplicas(replicas: Replicas) {
  const found = { replicas: 0, leaders: 0, damagedReplicas: 0, maxFollowerLag: 0, storedBytes: 0 };
  for (const { actor, partition } of replicas.all()) {
    const { log } = partition;
    const { lead } = actor.getSnapshot().context;
    found.replicas++;
    found.storedBytes += log.bytes;
    if (log.damage.length > 0) found.damagedReplicas++;
    if (!lead) continue;
    found.leaders++;
    for (const { syncedOffset, position, isOpen } of lead.leadership.followers.values()) {
      const lag = log.endOffset - (syncedOffset < 0 ? position.endOffset : syncedOffset);
      if (isOpen) found.maxFollowerLag = Math.max(found.maxFollowerLag, lag);
    }
  }
  return found;
}
