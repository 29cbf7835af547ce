/** Brings the logs' folders into line with what the checkpoint and the journal say. */
import type { LogFolder } from './log-folder.ts';
import type { LogRecord } from './log-record.ts';
import type { ReplayedLog } from './replayed-log.ts';
import { forEachConcurrently } from './semaphore.ts';
import { BLOCK_BYTES } from './whole-blocks.ts';

/** Nothing else needs the disk yet, and the filesystem shares its syncs between these. */
const WORKERS = 8;

/** The memory that a log's tail takes, however few batches it has. */
const TAIL_OVERHEAD_BYTES = 1024;

export interface RecoveredFolder {
  readonly folder: LogFolder;
  /** The next checkpoint has to list it. */
  isChanged: boolean;
  /** Replayed batches that follow the folder's, and go into the new journal instead. */
  readonly carried: Buffer[];
}

/**
 * Writing and syncing a folder for each of thousands of logs would take many seconds, so a log that
 * has only gained a few batches carries them over. They must leave room in the one spare journal
 * file, since the others still count.
 */
export async function recoverFolders(
  logs: readonly ReplayedLog[],
  folderOf: (record: LogRecord) => LogFolder,
  limits: { readonly journalFileBytes: number; readonly directBytes: number },
): Promise<RecoveredFolder[]> {
  let roomBytes = limits.journalFileBytes / 2 - BLOCK_BYTES;
  function carry(log: ReplayedLog): Buffer[] | undefined {
    const batches = log.isChanged ? log.onlyAppended : undefined;
    const bytes = batches?.reduce((sum, batch) => sum + batch.length, 0) ?? Infinity;
    const costBytes = TAIL_OVERHEAD_BYTES + 2 * bytes;
    if (bytes >= limits.directBytes || costBytes > roomBytes) return undefined;
    roomBytes -= costBytes;
    return batches;
  }

  const recovered: RecoveredFolder[] = [];
  await forEachConcurrently(logs, WORKERS, async (log) => {
    const { update, isChanged } = log;
    const { limits: segmentLimits, isTailSuspect } = update.state;
    const carried = carry(log);
    const folder = folderOf({ ...log.record, limits: segmentLimits, isTailSuspect });
    const result = { folder, isChanged, carried: carried ?? [] };
    recovered.push(result);
    const replayed = isChanged && !carried ? update : undefined;
    await folder.recover(replayed);
    if (replayed) await folder.update(replayed, log.appended);
    log.appended = [];
    result.isChanged ||= folder.files.isUnsynced;
    await folder.files.sync();
  });
  return recovered;
}
