import type { Command } from 'commander';
import { command, type OutputFlags } from '../declare.ts';
import { wholeNumber } from '../flag-values.ts';
import { print } from '../output.ts';

interface IssueFlags extends OutputFlags {
  readonly dir: string;
  readonly days?: number;
}

function issueCommand(...declaration: Parameters<typeof command>): Command {
  return command(...declaration)
    .requiredOption('--dir <folder>', 'the authority’s folder; one is made there if there is none')
    .option('--days <n>', 'how long it is valid (default: 825)', wholeNumber(1, 3650));
}

async function folderAt(path: string) {
  const { SecurityFolder } = await import('../../server/security-folder.ts');
  return new SecurityFolder(path);
}

export function addCertificateCommands(program: Command): void {
  const parent = program.command('certificate').description('Issue and renew TLS certificates.');

  issueCommand(
    parent,
    'node <hosts...>',
    'Issue a certificate for each node; commas join one node’s names.',
    [
      'keelson certificate node --dir ./security a.example.com b.example.com,10.0.0.2',
      "keelson certificate node --dir ./security '*.keelson.default.svc.cluster.local'",
    ],
  ).action(async (nodes: string[], flags: IssueFlags) => {
    const folder = await folderAt(flags.dir);
    const issued: { hosts: string[]; settings: Readonly<Record<string, string>> }[] = [];
    for (const node of nodes) {
      const hosts = node.split(',').map((host) => host.trim());
      issued.push({ hosts, settings: await folder.addNode(hosts, flags.days) });
    }
    print(flags, { nodes: issued }, () =>
      issued
        .flatMap(({ hosts, settings }) => [
          `# Settings for ${hosts.join(', ')}`,
          ...Object.entries(settings).map((setting) => setting.join('=')),
        ])
        .join('\n'),
    );
  });

  issueCommand(
    parent,
    'client <name>',
    'Issue a client certificate, for the principal User:CN=<name>.',
    ['keelson certificate client billing --dir ./security'],
  ).action(async (name: string, flags: IssueFlags) => {
    const file = await (await folderAt(flags.dir)).addClient(name, flags.days);
    const principal = `User:CN=${name}`;
    print(
      flags,
      { principal, file },
      () => `The certificate and key of ${principal} are in ${file}`,
    );
  });
}
