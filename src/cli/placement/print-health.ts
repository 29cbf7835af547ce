import { KeelsonError } from '../../model/errors.ts';
import type { Health } from '../../model/placement-operations.ts';
import type { ClientFlags } from '../declare.ts';
import { print, table } from '../output.ts';
import { withClient } from '../with-client.ts';

const exitCodes = { notice: 0, warning: 1, critical: 2 };
const statuses = ['healthy', 'degraded', 'failing'];

export async function printHealth(flags: ClientFlags): Promise<void> {
  const { findings, nodes } = await withClient(flags, (client) =>
    client.placement.checkHealth(),
  ).catch(asFinding);
  const exitCode = Math.max(0, ...findings.map(({ severity }) => exitCodes[severity]));
  const status = statuses[exitCode];
  const rows = nodes.map(({ id, isCaughtUp, replicaCount, leaderCount, stopRisk }) => [
    id,
    isCaughtUp ? 'yes' : 'no',
    replicaCount,
    leaderCount,
    stopRisk ? 'no' : 'yes',
  ]);
  print(flags, { status, findings, nodes }, () =>
    [
      `The cluster is ${status}.`,
      ...findings.map(({ severity, problem, remedy }) => `${severity}: ${problem}\n  ${remedy}`),
      ...(rows.length > 0
        ? [table(['NODE', 'CAUGHT-UP', 'REPLICAS', 'LEADERS', 'SAFE-TO-STOP'], rows)]
        : []),
    ].join('\n\n'),
  );
  process.exitCode = exitCode;
}

/** A cluster that gives no answer must not pass for one with a mere warning. */
function asFinding(error: unknown): Health {
  if (!(error instanceof KeelsonError)) throw error;
  const remedy = 'Check that the nodes run, and that this command can reach and use them.';
  const finding = {
    severity: 'critical',
    code: 'no-answer',
    problem: error.message,
    remedy,
  } as const;
  return { findings: [finding], nodes: [] };
}
