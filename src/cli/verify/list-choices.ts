import { plantedBugs } from '../../verify/planted/planted-bugs.ts';
import { builtInFaults } from '../../verify/simulator/plan.ts';
import { workloads } from '../../verify/workloads/workloads.ts';
import type { OutputFlags } from '../declare.ts';
import { print, table } from '../output.ts';

export function listChoices(flags: OutputFlags): void {
  const choices = {
    workloads: Object.keys(workloads),
    faults: Object.keys(builtInFaults),
    plantedBugs: Object.entries(plantedBugs).map(
      ([name, { area, summary, workload, anomalies, seeds }]) => ({
        name,
        area,
        summary,
        workload,
        anomalies,
        seeds,
      }),
    ),
  };
  const rows = choices.plantedBugs.map((bug) => [bug.name, bug.workload, bug.seeds, bug.summary]);
  print(flags, choices, () =>
    [
      `Workloads: ${choices.workloads.join(', ')}`,
      `Faults: ${choices.faults.join(', ')}`,
      table(['PLANTED BUG', 'WORKLOAD', 'WITHIN SEEDS', 'WHAT IT IS'], rows),
    ].join('\n\n'),
  );
}
