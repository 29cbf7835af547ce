import { once } from 'node:events';
import { appendFileSync, closeSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { KeelsonError } from '../../model/errors.ts';
import { spawnTethered } from '../../server/faults/tether.ts';
import type { RealFault, Victim } from './nemesis.ts';

const COMMAND_TIMEOUT_MS = 120_000;

/** Shell commands, which learn of the victim from their environment. */
export interface FaultCommands {
  readonly strike: string;
  readonly mend?: string | undefined;
}

/** What the commands print goes to `commands.log` in `out`. */
export const commandFault =
  ({ strike, mend }: FaultCommands, out: string): RealFault =>
  async ({ victim }) => {
    const logPath = join(out, 'commands.log');
    const mending = async () => {
      if (mend !== undefined) await runCommand(mend, victim, logPath);
    };
    try {
      await runCommand(strike, victim, logPath);
    } catch (error) {
      // It may have done half of its harm.
      await mending().catch(() => {});
      throw error;
    }
    return { mend: mending };
  };

async function runCommand(command: string, victim: Victim, logPath: string): Promise<void> {
  const [, host, port] = /^\[?(.*?)\]?:(\d+)$/.exec(victim.address) ?? [];
  const env = {
    ...process.env,
    NODE_ID: String(victim.id),
    NODE_HOST: host,
    NODE_PORT: port,
    NODE_AIM: victim.aim,
  };
  appendFileSync(logPath, `${new Date().toISOString()} NODE_ID=${victim.id} ${command}\n`);
  const log = openSync(logPath, 'a');
  const shell = spawnTethered(['sh', '-c', command], { env, stdout: log, stderr: log });
  closeSync(log);
  const timer = setTimeout(() => shell.cut(), COMMAND_TIMEOUT_MS);
  const [code, signal] = await once(shell.child, 'exit').finally(() => clearTimeout(timer));
  // A broker that the command has started again must outlive the run.
  shell.untie();
  if (code === 0) return;
  const ending = signal
    ? `${signal}, perhaps at its limit of ${COMMAND_TIMEOUT_MS / 1000} s`
    : `status ${code}`;
  throw new KeelsonError(
    'INVALID_REQUEST',
    `The command "${command}" ended with ${ending}. See ${logPath}.`,
  );
}
