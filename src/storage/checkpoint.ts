/** The durable record of how far each log's own files are synced, and where the journal takes over. */
import type { Ports } from '../platform/ports.ts';
import type { JournalPlace } from './journal-frame.ts';
import type { LogRecord } from './log-folder.ts';
import { readSealedFile, writeSealedFile } from './sealed-file.ts';
import { mapInSlices } from './slices.ts';

export interface CheckpointHead extends JournalPlace {
  /** The node stopped here, so the journal holds nothing more. */
  readonly isFinal: boolean;
}

export interface Checkpoint {
  readonly head: CheckpointHead;
  readonly logs: readonly LogRecord[];
}

type CheckpointPorts = Pick<Ports, 'clock' | 'disk'>;

export async function readCheckpoint(
  { clock, disk }: CheckpointPorts,
  directory: string,
): Promise<Checkpoint> {
  const [head, ...logs] = await readSealedFile(disk, `${directory}/checkpoint`);
  // A killed process may have left a rename that only the page cache knows of.
  await disk.syncDirectory(directory);
  return {
    head: JSON.parse(head!) as CheckpointHead,
    logs: await mapInSlices(clock, logs, (line) => JSON.parse(line) as LogRecord),
  };
}

export async function writeCheckpoint(
  { clock, disk }: CheckpointPorts,
  directory: string,
  { head, logs }: Checkpoint,
): Promise<void> {
  const lines = await mapInSlices(clock, logs, (log) => JSON.stringify(log));
  await writeSealedFile(disk, `${directory}/checkpoint`, [JSON.stringify(head), ...lines]);
}
