/**
 * The tree of commands. A file in commands/ declares flags and help. It is loaded only when its
 * command is named, and imports what does the work only when that runs.
 */
import { createRequire } from 'node:module';
import { Command, CommanderError } from 'commander';
import { reportFailure } from './failure.ts';
import { examples } from './output.ts';

type Declare = (program: Command, summary: string, build: typeof buildProgram) => void;
type Branch = readonly [name: string, summary: string, load: () => Promise<Declare>];

const records = () => import('./commands/records.ts');

// oxfmt-ignore
const branches: Record<string, readonly Branch[]> = {
  'Records:': [
    ['topic', 'Create, inspect, change, trim and delete topics.', async () => (await import('./commands/topic.ts')).addTopicCommands],
    ['produce', 'Write a record for each line of a file or of standard input.', async () => (await records()).addProduceCommand],
    ['consume', 'Print a topic’s records.', async () => (await records()).addConsumeCommand],
    ['group', 'Inspect, move and delete consumer groups.', async () => (await import('./commands/group.ts')).addGroupCommands],
    ['txn', 'Inspect and abort transactions.', async () => (await import('./commands/txn.ts')).addTransactionCommands],
    ['dump', 'Show a topic’s batches as they are stored, markers too.', async () => (await records()).addDumpCommand],
    ['mirror', 'Copy topics to another cluster, offset for offset.', async () => (await import('./commands/mirror.ts')).addMirrorCommand],
  ],
  'Nodes:': [
    ['start', 'Run one node in the foreground.', async () => (await import('./commands/start.ts')).addStartCommand],
    ['cluster', 'Run a local cluster, and reshape, restart or check any.', async () => (await import('./commands/cluster.ts')).addClusterCommands],
    ['quorum', 'Inspect and change the metadata quorum.', async () => (await import('./commands/quorum.ts')).addQuorumCommands],
    ['storage', 'Look into a node’s data folder.', async () => (await import('./commands/storage.ts')).addStorageCommands],
  ],
  'Access:': [
    ['user', 'Manage the users who sign in with a password.', async () => (await import('./commands/user.ts')).addUserCommands],
    ['acl', 'Say who may do what.', async () => (await import('./commands/acl.ts')).addAclCommands],
    ['quota', 'Limit what users and clients take of each node.', async () => (await import('./commands/quota.ts')).addQuotaCommands],
    ['certificate', 'Issue and renew TLS certificates.', async () => (await import('./commands/certificate.ts')).addCertificateCommands],
  ],
  'Testing and study:': [
    ['perf', 'Measure throughput and latency.', async () => (await import('./commands/perf.ts')).addPerfCommands],
    ['verify', 'Test a cluster under faults, and check what its clients saw.', async () => (await import('./commands/verify.ts')).addVerifyCommands],
    ['lab', 'Study exactly-once on a simulated cluster.', async () => (await import('./commands/lab.ts')).addLabCommands],
  ],
  'Setting up:': [
    ['profile', 'Save how to reach each of your clusters.', async () => (await import('./commands/profile.ts')).addProfileCommands],
    ['completion', 'Complete commands, flags and names in your shell.', async () => (await import('./commands/completion.ts')).addCompletionCommands],
    ['proto', 'Get the definition of the gRPC API.', async () => (await import('./commands/proto.ts')).addProtoCommands],
  ],
};

/** The commands that are not wanted get only a name and a summary, for help and suggestions. */
export async function buildProgram(isWanted: (name: string) => boolean): Promise<Command> {
  const { version } = createRequire(import.meta.url)('keelson/package.json') as { version: string };
  const program = new Command('keelson')
    .description('A Kafka-style distributed log.')
    .version(version)
    .enablePositionalOptions()
    .configureOutput({ outputError() {} })
    .addHelpText(
      'after',
      examples(
        'keelson cluster up --nodes 3 --dir ./cluster',
        'keelson topic create events --partitions 6 --replicas 3',
        'keelson produce events events.txt',
        'keelson consume events --exit-at-end',
      ),
    );
  for (const [heading, members] of Object.entries(branches)) {
    program.commandsGroup(heading);
    for (const [name, summary, load] of members) {
      if (isWanted(name)) (await load())(program, summary, buildProgram);
      else program.command(name).description(summary);
    }
  }
  return program.helpCommand('help [command]', 'Show a command’s flags and examples.');
}

export const withDescendants = (command: Command): Command[] => [
  command,
  ...command.commands.flatMap(withDescendants),
];

/** Runs one command line. It never rejects: a failure is printed, and sets the exit status. */
export async function run(words: readonly string[]): Promise<void> {
  // A mistake in the flags ends the parse, perhaps before it has reached this one.
  let json = words.includes('--json');
  const named = words.find((word) => word !== 'help' && word !== '--');
  const program = await buildProgram((name) => name === named);
  program.hook('preAction', (_, command) => void (json = command.getOptionValue('json') === true));
  let stoppedIn = program;
  for (const command of withDescendants(program)) {
    command.exitOverride((error) => {
      stoppedIn = command;
      throw error;
    });
  }
  try {
    await program.parseAsync(words, { from: 'user' });
  } catch (error) {
    if (!(error instanceof CommanderError)) return reportFailure(error, json);
    if (error.exitCode === 0) return;
    (await import('./misuse.ts')).reportMisuse(error, stoppedIn, json);
  }
}
