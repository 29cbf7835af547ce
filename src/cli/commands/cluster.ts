import type { Command } from 'commander';
import { clientCommand, command, type ClientFlags, type OutputFlags } from '../declare.ts';
import { settings, wholeNumber } from '../flag-values.ts';
import { ClusterFolder, type ClusterRequest } from '../local-cluster/cluster-folder.ts';
import { findNodeProcesses, stopNodes } from '../local-cluster/node-processes.ts';
import { counted, print, remark, table } from '../output.ts';
import { profileInUse } from '../profiles.ts';
import { withAdmin } from '../with-client.ts';
import { addFaultCommands } from './cluster-fault.ts';
import { addPlacementCommands } from './placement.ts';

type Flags = OutputFlags & { dir: string };

export function addClusterCommands(program: Command, summary: string): void {
  const cluster = program.command('cluster').description(summary);
  const clusterCommand = (name: string, meaning: string, lines: string[]) =>
    command(cluster, name, meaning, lines).requiredOption('--dir <dir>', 'the cluster’s folder');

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
    .option('--set <key=value>', 'a setting for every node; may be repeated', settings)
    .option('--secure', 'give a new cluster TLS, an authority and an admin password')
    .option('--faults', 'put a new cluster behind proxies, for "keelson cluster fault"')
    .action(async (flags: Flags & ClusterRequest) => {
      const { bringUp } = await import('../local-cluster/bring-up.ts');
      printStatus(await bringUp(flags.dir, flags), flags);
      const profile = flags.json ? undefined : await profileInUse();
      if (profile) remark(`Profile ${profile} is in use. To reach this cluster, give --dir.`);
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

  clientCommand(cluster, 'describe', 'Show any cluster’s nodes and their addresses.', [
    'keelson cluster describe --bootstrap a.example:7090',
  ]).action(describeCluster);

  addPlacementCommands(cluster);
  addFaultCommands(cluster);
}

async function describeCluster(flags: ClientFlags): Promise<void> {
  const found = await withAdmin(flags, (admin) => admin.describeCluster());
  const rows = found.brokers.map(({ id, fenced, draining, roles, rack, grpc, kafka }) => [
    id,
    fenced ? 'down' : draining ? 'draining' : 'up',
    roles.join(),
    rack,
    grpc,
    kafka,
  ]);
  const controller = found.controllerId === null ? 'no node' : `node ${found.controllerId}`;
  print(flags, found, () =>
    [
      `Cluster ${found.clusterId}, controlled by ${controller}`,
      table(['NODE', 'STATE', 'ROLES', 'RACK', 'GRPC', 'KAFKA'], rows),
    ].join('\n\n'),
  );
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
