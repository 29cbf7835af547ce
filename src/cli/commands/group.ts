import type { Command } from 'commander';
import type { GroupDescription } from '../../client/index.ts';
import { clientCommand, type ClientFlags } from '../declare.ts';
import { position, repeated, wholeNumber, type Position } from '../flag-values.ts';
import { KeelsonError } from '../../model/errors.ts';
import { quote } from '../../model/ids.ts';
import { counted, print, table } from '../output.ts';
import { withAdmin } from '../with-client.ts';

interface SeekFlags extends ClientFlags {
  readonly to: Position;
  readonly topic?: string[];
  readonly partition?: number;
  readonly dryRun?: boolean;
}

export function addGroupCommands(program: Command, summary: string): void {
  const group = program.command('group').description(summary);

  clientCommand(group, 'list', 'List the groups.', ['keelson group list']).action(
    async (flags: ClientFlags) => {
      const groups = await withAdmin(flags, (client) => client.listGroups());
      const rows = groups.map((row) => [row.group, row.state, row.type, row.memberCount]);
      print(flags, { groups }, () => table(['GROUP', 'STATE', 'TYPE', 'MEMBERS'], rows));
    },
  );

  clientCommand(group, 'describe <group>', 'Show a group’s members, and its lag per partition.', [
    'keelson group describe billing --json',
  ]).action(async (name: string, flags: ClientFlags) => {
    printGroup(await withAdmin(flags, (client) => client.describeGroup(name)), flags);
  });

  clientCommand(group, 'seek <group>', 'Move the offsets of a group that has no members.', [
    'keelson group seek billing --to start',
    'keelson group seek billing --to 15m --topic orders --dry-run',
  ])
    .requiredOption(
      '--to <position>',
      'start, end, an offset, an ISO 8601 time, or an age',
      position,
    )
    .option('-t, --topic <topic>', 'may be repeated (default: those that it has read)', repeated)
    .option('-p, --partition <n>', 'move this partition only', wholeNumber(0))
    .option('--dry-run', 'only show the new offsets')
    .action(seekGroup);

  clientCommand(group, 'delete <group>', 'Delete a group that has no members, and its offsets.', [
    'keelson group delete billing',
  ]).action(async (name: string, flags: ClientFlags) => {
    await withAdmin(flags, (client) => client.deleteGroup(name));
    print(flags, { deleted: name }, () => `Deleted group ${quote(name)}.`);
  });
}

async function seekGroup(name: string, flags: SeekFlags): Promise<void> {
  const { to, partition, dryRun: validateOnly = false } = flags;
  const offsets = await withAdmin(flags, async (client) => {
    const topics =
      flags.topic ?? (await client.describeGroup(name)).partitions.map(({ topic }) => topic);
    if (topics.length === 0) {
      throw new KeelsonError(
        'INVALID_REQUEST',
        `Group ${quote(name)} has no offsets. Give --topic.`,
      );
    }
    const seeks = Array.from(new Set(topics), (topic) => ({ topic, partition, to }));
    return client.seekGroup(name, seeks, { validateOnly });
  });
  const rows = offsets.map((row) => [row.topic, row.partition, row.offset]);
  print(flags, { offsets }, () => table(['TOPIC', 'PARTITION', 'OFFSET'], rows));
}

function printGroup(group: GroupDescription, flags: ClientFlags): void {
  const lag = group.partitions.reduce((sum, row) => sum + (row.lag ?? 0), 0);
  const members = group.members.map((row) => [
    row.memberId,
    row.instanceId,
    row.clientId,
    row.epoch,
    [...row.topics, row.pattern].filter(Boolean).join(),
  ]);
  const partitions = group.partitions.map((row) => [
    row.topic,
    row.partition,
    row.startOffset,
    row.committedOffset,
    row.endOffset,
    row.lag,
    row.memberId,
  ]);
  const passed = group.partitions.filter(
    ({ committedOffset, startOffset }) => (committedOffset ?? Infinity) < (startOffset ?? 0),
  );
  const summary = `${group.state}, ${counted(group.memberCount, 'member')}, lag ${lag}`;
  print(flags, { ...group, lag }, () =>
    [
      `Group ${quote(group.group)} (${group.type}, on node ${group.coordinator}): ${summary}`,
      members.length > 0 && table(['MEMBER', 'INSTANCE', 'CLIENT', 'EPOCH', 'READS'], members),
      table(['TOPIC', 'PARTITION', 'START', 'COMMITTED', 'END', 'LAG', 'MEMBER'], partitions),
      passed.length > 0 &&
        `In ${counted(passed.length, 'partition')}, records were deleted before the group read them.`,
    ]
      .filter(Boolean)
      .join('\n\n'),
  );
}
