import { groupsWorkload } from './groups.ts';
import { logWorkload } from './log.ts';
import { storageWorkload } from './storage.ts';
import { transactionsWorkload } from './transactions.ts';

export const workloads = {
  log: logWorkload,
  storage: storageWorkload,
  groups: groupsWorkload,
  transactions: transactionsWorkload,
};

export type WorkloadName = keyof typeof workloads;
