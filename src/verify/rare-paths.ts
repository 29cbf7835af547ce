import { diskFaults, ruinousFaults } from './simulator/disk-faults.ts';
import { clusterFaults } from './simulator/faults.ts';
import type { WorkloadName } from './workloads/workloads.ts';

const eventsOf = (faults: object) => Object.keys(faults).map((name) => `fault.${name}`);

/** The events that prove that a rare path ran. A campaign in which one never occurs has failed. */
export const RARE_PATHS: Record<WorkloadName, readonly string[]> = {
  log: [
    'quorum.resigned',
    'quorum.transferring',
    'quorum.voters-changed',
    'metadata.truncated',
    'metadata.snapshot-taken',
    'metadata.snapshot-sent',
    'metadata.snapshot-installed',
    'broker.fenced',
    'broker.registered-wiped',
    'partition.leader-changed',
    'partition.isr-shrank',
    'partition.isr-grew',
    'replica.truncated',
    'producer.duplicate',
    'log.reset',
    'log.deleted',
    'segment.rolled',
    'journal.replayed',
    'journal.torn-tail',
    'journal.checkpoint',
    'journal.reused',
    'journal.stalled',
    ...eventsOf(clusterFaults),
  ],
  storage: [...eventsOf(diskFaults), ...eventsOf(ruinousFaults)],
  groups: [],
  transactions: [],
};
