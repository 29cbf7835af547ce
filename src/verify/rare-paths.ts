import { placementFaults } from './simulator/placement-faults.ts';
import { usualFaults } from './simulator/plan.ts';
import type { Workload } from './workloads/workload.ts';

/** Where files are damaged, too few seeds move replicas for each kind of move to be owed. */
const commonFaults = (workload: Workload) =>
  usualFaults(workload).filter(
    (name) => workload.stresses !== 'disks' || !(name in placementFaults),
  );

/** The events that prove that a rare path of the workload ran, or that a fault took effect. */
export const rarePathsOf = (
  workload: Workload,
  faults: readonly string[] = commonFaults(workload),
): string[] => [...(workload.rarePaths ?? []), ...new Set(faults.map((name) => `fault.${name}`))];

export function countEvents(events: Iterable<{ readonly event: string }>): Map<string, number> {
  const counts = new Map<string, number>();
  for (const { event } of events) counts.set(event, (counts.get(event) ?? 0) + 1);
  return counts;
}
