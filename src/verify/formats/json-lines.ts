/** Our own format: an operation or a fault on each line. */
import type { RunResult } from '../report/run-result.ts';

export function* toJsonLines({ history, faults }: Pick<RunResult, 'history' | 'faults'>) {
  for (const operation of history) yield JSON.stringify(operation);
  for (const fault of faults) yield JSON.stringify({ type: 'fault', ...fault });
}
