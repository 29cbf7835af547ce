/** How many times better than its rival Keelson must be, and how many we aim for. */
import type { SystemName } from '../systems/systems.ts';
import type { Metric } from './metrics.ts';

export interface Target {
  readonly must: number;
  readonly goal?: number;
  /** The rival for `must` alone, if it is not the row's. */
  readonly mustBeat?: SystemName;
}

/** For every rate and time that has no target of its own. */
export const PARITY: Target = { must: 1 };

const memory = { must: 3, goal: 4 };
const client = { must: 2, goal: 3 };

export const targets: Readonly<Record<string, Partial<Record<Metric, Target>>>> = {
  chatty: { 'records/s': { must: 2, goal: 3 }, 'MiB/node': memory },
  wide: { 'records/s': { must: 2, goal: 4 }, 'MiB/node': memory },
  bulk: { 'MB/s': { must: 1.25, goal: 2 }, 'MiB/node': memory },
  single: { 'median ms': { must: 2, goal: 1, mustBeat: 'kafka-syncing' } },
  'read-latency': { 'p99 ms': { must: 2, goal: 4 } },
  'read-backlog': { 'MB/s': { must: 1, goal: 2 } },
  'read-tail': { 'records/s': { must: 2, goal: 2 } },
  'transactions-kafkajs': { 'commits/s': { must: 2, goal: 5 } },
  'transactions-java': { 'commits/s': { must: 2, goal: 5 } },
  transact: { 'commits/s': { must: 4, goal: 10 } },
  'failover-kill': { seconds: { must: 8, goal: 20 } },
  'failover-kill-controller': { seconds: { must: 8, goal: 20 } },
  'failover-freeze': { seconds: { must: 4, goal: 20 } },
  'failover-freeze-controller': { seconds: { must: 4, goal: 20 } },
  startup: { seconds: { must: 5, goal: 10 }, 'idle MiB/node': memory },
  partitions: { seconds: { must: 5, goal: 10 } },
  'client-chatty': { 'records/s': client },
  'client-batched': { 'produce MB/s': client, 'consume MB/s': client },
};
