import type { Ports } from '../platform/ports.ts';
import type { BatchCache } from './batch-cache.ts';
import type { DiskLanes } from './disk-lanes.ts';
import type { FolderRemover } from './folder-remover.ts';
import type { Journal } from './journal.ts';
import type { ReadAhead } from './read-ahead.ts';
import type { ScratchSpace } from './scratch-space.ts';
import type { FailureLatch } from './storage-failure.ts';

/** What the logs of one store share. */
export interface StoreServices {
  readonly ports: Pick<Ports, 'clock' | 'disk' | 'logger' | 'random'>;
  readonly latch: FailureLatch;
  readonly journal: Journal;
  readonly cache: BatchCache;
  readonly lanes: DiskLanes;
  readonly readAhead: ReadAhead;
  readonly remover: FolderRemover;
  readonly scratch: ScratchSpace;
  /** A batch this large skips the journal. */
  readonly directBytes: number;
  /** The logs that have such batches on their way. */
  readonly directWriters: Set<object>;
  /** A log's backlog is written, and its memory freed, this much at a time. */
  readonly stepBytes: number;
}
