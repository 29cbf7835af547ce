/** What a follower gets in place of the batches that its leader has deleted. */
import { wire } from '#generated/internal';
import type { ReplicaContext } from './context.ts';
import type { Partition } from './partition.ts';

export function encodeSnapshot(partition: Partition): Buffer {
  const { startOffset: endOffset, epochs } = partition.log;
  return wire.PartitionSnapshot.encode({
    endOffset,
    epochs: epochs.filter(({ startOffset }) => startOffset < endOffset),
    checkpoint: partition.checkpointAtStart(),
  }).finish() as Buffer;
}

/**
 * The checkpoint is stored before the log is reset. The other way round, a crash would leave a log
 * that its leader accepts, and that has forgotten its producers.
 */
export async function installSnapshot(
  { host, partition, saveCheckpoint }: ReplicaContext,
  bytes: Buffer,
  signal: AbortSignal,
): Promise<void> {
  const { endOffset, epochs, checkpoint } = wire.PartitionSnapshot.decode(bytes);
  const copy = Buffer.from(checkpoint);
  await saveCheckpoint(copy);
  if (signal.aborted) return;
  host.logger.info('replica.snapshot-installed', { partition: partition.label, endOffset });
  partition.reset(endOffset, epochs, copy);
}
