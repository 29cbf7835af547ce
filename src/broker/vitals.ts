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
/** However often it is asked, a node then spends about 1% of its time looking through its replicas. */
const KEPT_MS_PER_REPLICA = 0.5;
const codec = codecOf<NodeVitals>(wire.NodeVitals);

export function serveVitals(node: UpkeepOptions, meters: Meters, intake: Intake) {
  const { calls, clock, folder, image, replicas } = node;
  const survey = () => ({
    atMs: clock.monotonicMs(),
    metadataOffset: image.offset,
    found: { ...surveyReplicas(replicas), partitions: countPartitions(node) },
  });
  let last: ReturnType<typeof survey> | undefined;
  calls.serve(SERVICE, (_payload, _deadlineMs, reply) => {
    const keptUntilMs = last ? last.atMs + last.found.replicas * KEPT_MS_PER_REPLICA : 0;
    if (last?.metadataOffset !== image.offset || clock.monotonicMs() >= keptUntilMs)
      last = survey();
    const { syncTimes, space } = folder.logs;
    const vitals = {
      ...meters.read(),
      ...last.found,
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
      const live = isr.reduce((count, id) => count + Number(image.isLive(id)), 0);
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
