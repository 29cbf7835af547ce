import type { Command } from 'commander';
import type { KeelsonError } from '../../model/errors.ts';
import type { LogReport, StorageReport } from '../../storage/check-storage.ts';
import { command, type OutputFlags } from '../declare.ts';
import { mistake } from '../failure.ts';
import { counted, print, size, table } from '../output.ts';

export function addStorageCommands(program: Command, summary: string): void {
  const storage = program.command('storage').description(summary);

  command(storage, 'check <dir>', 'Verify every file of a stopped node. Exits with 1 on damage.', [
    'keelson storage check ./keelson-data',
  ]).action(async (dir: string, flags: OutputFlags) => {
    const { checkFolder } = await import('../check-folder.ts');
    const report = await checkFolder(dir).catch((error: KeelsonError) => {
      // A wrong folder must not pass for a damaged one.
      throw error.code === 'DATA_FOLDER_UNUSABLE' ? mistake(error.message) : error;
    });
    print(flags, report, () => describe(report));
    if (!report.isHealthy) process.exitCode = 1;
  });
}

function problemsOf({ damage, isTailSuspect, endOffset }: LogReport): string[] {
  return [
    ...damage.map((range) => `offsets ${range.baseOffset} to ${range.endOffset - 1} are damaged`),
    ...(isTailSuspect ? [`offsets from ${endOffset} on may be lost`] : []),
  ];
}

function describe({ logs, files, isHealthy, wasCleanStop }: StorageReport): string {
  const logRows = logs.flatMap((log) =>
    problemsOf(log).map((problem) => [log.topic, log.partition, problem]),
  );
  const fileRows = files.map(({ path, problem }) => [path, problem]);
  const bytes = logs.reduce((sum, log) => sum + log.bytes, 0);
  const stop = wasCleanStop ? '' : ' The node did not stop cleanly.';
  const verdict = isHealthy
    ? 'No damage.'
    : 'Start the node to have it repaired from other replicas.';
  return [
    ...(logRows.length > 0 ? [table(['TOPIC', 'PARTITION', 'PROBLEM'], logRows)] : []),
    ...(fileRows.length > 0 ? [table(['FILE', 'PROBLEM'], fileRows)] : []),
    `Checked ${counted(logs.length, 'log')}, ${size(bytes)}.${stop} ${verdict}`,
  ].join('\n\n');
}
