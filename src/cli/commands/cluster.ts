import type { Command } from 'commander';
import { command, type OutputFlags } from '../declare.ts';
import { keyValues, wholeNumber } from '../flag-values.ts';
import { ClusterFolder, type ClusterRequest } from '../local-cluster/cluster-folder.ts';
import { findNodeProcesses, stopNodes } from '../local-cluster/node-processes.ts';
import { counted, print, remark, table } from '../output.ts';
import { addFaultCommands } from './cluster-fault.ts';
import { addPlacementCommands } from './placement.ts';

type Flags = OutputFlags & { dir: string };

export function addClusterCommands(program: Command): void {
  const cluster = program
    .command('cluster')
    .description('Run a local cluster, and reshape, restart or check any.');
  const clusterCommand = (name: string, summary: string, lines: string[]) =>
    command(cluster, name, summary, lines).requiredOption('--dir <dir>', 'the cluster’s folder');

  clusterCommand('up', 'Start a cluster in the background, restart its dead nodes, or add more.', [
    'keelson cluster up --nodes 3 --dir ./cluster',
    'keelson cluster up --nodes 5 --dir ./other --base-port 17000 --set num.partitions=6',
  ])
    .option(
      '--nodes <n>',
      'how many nodes it is to have (default: 3, or as before)',
      wholeNumber(1),
    )
    .option('--base-port <n>', 'use four ports a node, from this one up', wholeNumber(1, 65_535))
    .option('--set <key=value>', 'a setting for every node; may be repeated', keyValues)
    .option('--secure', 'give a new cluster TLS, an authority and an admin password')
    .option('--faults', 'put a new cluster behind proxies, for "keelson cluster fault"')
    .action(async (flags: Flags & ClusterRequest) => {
      const { bringUp } = await import('../local-cluster/bring-up.ts');
      printStatus(await bringUp(flags.dir, flags), flags);
    });

  clusterCommand('status', 'Show each node’s process and addresses.', [
    'keelson cluster status --dir ./cluster --json',
  ]).action((flags: Flags) => printStatus(ClusterFolder.open(flags.dir), flags));

  clusterCommand('down', 'Stop every node. The data stays.', [
    'keelson cluster down --dir ./cluster',
  ]).action(async (flags: Flags) => {
    const stopped = await stopNodes(flags.dir);
    // Nodes can outlive their folder, so a missing one is a mistake only if nothing was running.
    if (stopped.length === 0) ClusterFolder.open(flags.dir);
    print(flags, { stopped }, () => `Stopped ${counted(stopped.length, 'node')}.`);
  });

  addPlacementCommands(cluster);
  addFaultCommands(cluster);
}

function printStatus(folder: ClusterFolder, flags: Flags): void {
  const processes = findNodeProcesses(folder.dir);
  const nodes = folder.members.map(({ id, grpc, kafka, http }) => {
    const pid = processes.find((running) => running.id === id)?.pid ?? null;
    return { id, pid, grpc, kafka, http };
  });
  const rows = nodes.map(({ id, pid, grpc, kafka, http }) => [
    id,
    pid ?? 'down',
    grpc,
    kafka,
    http,
  ]);
  const { security } = folder;
  const files = security && { caFile: security.caFile, passwordFile: security.passwordFile };
  print(flags, { nodes, ...files }, () => table(['NODE', 'PID', 'GRPC', 'KAFKA', 'HTTP'], rows));
  if (security && !flags.json) {
    remark(`To run commands as its admin, source ${security.environmentFile}`);
  }
}
