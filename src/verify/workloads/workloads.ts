import { KeelsonError } from '../../model/errors.ts';
import { bankWorkload } from './bank.ts';
import { groupsWorkload } from './groups.ts';
import { logWorkload } from './log.ts';
import { metadataWorkload } from './metadata.ts';
import { queueWorkload } from './queue.ts';
import { registerWorkload } from './register.ts';
import { storageWorkload } from './storage.ts';
import { transactionsWorkload } from './transactions.ts';
import type { Workload } from './workload.ts';

export const workloads = {
  log: logWorkload,
  register: registerWorkload,
  metadata: metadataWorkload,
  storage: storageWorkload,
  groups: groupsWorkload,
  queue: queueWorkload,
  transactions: transactionsWorkload,
  bank: bankWorkload,
};

export type WorkloadName = keyof typeof workloads;

export function workloadsNamed(names: readonly string[]): Workload[] {
  const all = Object.values(workloads);
  const found = names.flatMap((wanted) => {
    const matching = all.filter(({ name }) => wanted === 'all' || name === wanted);
    if (matching.length > 0) return matching;
    const message = `There is no workload "${wanted}". Choose from ${Object.keys(workloads).join(', ')} and all.`;
    throw new KeelsonError('INVALID_REQUEST', message);
  });
  return [...new Set(found)];
}
