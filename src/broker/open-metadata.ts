import { MetadataLog } from '../actors/quorum/metadata-log.ts';
import { KeelsonError } from '../model/errors.ts';
import type { NodeSettings } from '../model/settings.ts';
import type { Ports } from '../platform/ports.ts';
import { hasMajority } from '../raft/majority.ts';
import type { DataFolder } from '../storage/data-folder.ts';

/**
 * A node that cannot read all of its metadata must not vote with what is left. It becomes another
 * voter with none, which the controller readmits once it has caught up. Its partitions stay.
 */
export async function openMetadata(
  folder: DataFolder,
  settings: NodeSettings,
  { clock, logger }: Pick<Ports, 'clock' | 'logger'>,
  fail: (error: unknown) => void,
): Promise<MetadataLog> {
  const open = () =>
    MetadataLog.open({
      log: folder.metadataLog,
      state: folder.state,
      bytesBetweenSnapshots: settings['metadata.log.max.record.bytes.between.snapshots'],
      clock,
      logger,
      fail,
    });
  let metadata = await open();
  const flaw = folder.election ? metadata.flaw : 'its election file is damaged or missing';
  if (flaw) {
    const nodeId = settings['node.id'];
    const voters =
      metadata.voters.length > 0 ? metadata.voters : settings['controller.quorum.voters'];
    // Then what is left here is all that the cluster has, so it is kept for an operator.
    if (!hasMajority(voters, ({ id }) => id !== nodeId)) {
      const message = `Node ${nodeId} cannot start: ${flaw}, and the cluster has too few other voters to restore it. Restore ${settings['log.dirs']} from a backup.`;
      throw new KeelsonError('STORAGE_FAILED', message);
    }
    logger.error('metadata.discarded', { reason: flaw });
    await folder.discardQuorumState();
    metadata = await open();
  }
  folder.metadataLogs.onDamage = () => metadata.mend();
  metadata.mend();
  return metadata;
}
