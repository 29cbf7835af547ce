import type { Command } from 'commander';
import { command, type OutputFlags } from '../declare.ts';
import { days } from '../flag-values.ts';
import { print } from '../output.ts';

interface IssueFlags extends OutputFlags {
  readonly dir: string;
  readonly validFor?: number;
}

function issueCommand(...declaration: Parameters<typeof command>): Command {
  return command(...declaration)
    .requiredOption('--dir <dir>', 'the authority’s folder; one is made there if there is none')
    .option('--valid-for <duration>', 'how long it is valid (default: 825d)', days);
}

async function folderAt(path: string) {
  const { SecurityFolder } = await import('../../server/security-folder.ts');
  return new SecurityFolder(path);
}

export function addCertificateCommands(program: Command, summary: string): void {
  const parent = program.command('certificate').description(summary);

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
      issued.push({ hosts, settings: await folder.addNode(hosts, flags.validFor) });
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
    const file = await (await folderAt(flags.dir)).addClient(name, flags.validFor);
    const principal = `User:CN=${name}`;
    print(
      flags,
      { principal, file },
      () => `The certificate and key of ${principal} are in ${file}`,
    );
  });
}
