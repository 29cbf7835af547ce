import type { Command } from 'commander';
import type { TopicDescription } from '../../client/index.ts';
import { KeelsonError } from '../../model/errors.ts';
import type { SettingTexts } from '../../model/settings.ts';
import { clientCommand, type ClientFlags } from '../declare.ts';
import { position, repeated, settings, wholeNumber, type Position } from '../flag-values.ts';
import { counted, print, size, table } from '../output.ts';
import { withUnit } from '../units.ts';
import { withAdmin } from '../with-client.ts';

interface TopicFlags extends ClientFlags {
  readonly partitions?: number;
  readonly replicas?: number;
  readonly config?: SettingTexts;
  readonly unset?: string[];
  readonly ifNotExists?: boolean;
}

interface TrimFlags extends ClientFlags {
  readonly before: Position;
  readonly partition?: number;
}

export function addTopicCommands(program: Command, summary: string): void {
  const topic = program.command('topic').description(summary);

  clientCommand(topic, 'create <name>', 'Create a topic.', [
    'keelson topic create events --partitions 6 --replicas 3',
    'keelson topic create images --config max.message.bytes=8MiB --config retention.ms=30d',
  ])
    .option('-p, --partitions <n>', 'its partition count (default: num.partitions)', wholeNumber(1))
    .option('-r, --replicas <n>', 'copies of each partition (default: up to 3)', wholeNumber(1))
    .option('-c, --config <key=value>', 'a topic setting; may be repeated', settings)
    .option('--if-not-exists', 'if it exists, leave it as it is and succeed')
    .action(createTopic);

  clientCommand(topic, 'list', 'List the topics.', ['keelson topic list --json']).action(
    async (flags: ClientFlags) => {
      const topics = await withAdmin(flags, (client) => client.listTopics());
      const rows = topics.map((row) => [row.name, row.partitionCount, row.replicaCount]);
      print(flags, { topics }, () => table(['NAME', 'PARTITIONS', 'REPLICAS'], rows));
    },
  );

  clientCommand(
    topic,
    'describe <topic>',
    'Show a topic’s leaders, replicas, sizes and settings.',
    ['keelson topic describe events --json'],
  ).action(async (name: string, flags: ClientFlags) => {
    printTopic(await withAdmin(flags, (client) => client.describeTopic(name)), flags);
  });

  clientCommand(topic, 'alter <topic>', 'Change a topic’s settings, or add partitions.', [
    'keelson topic alter events --partitions 12',
    'keelson topic alter events --config min.insync.replicas=3 --unset segment.ms',
  ])
    .option('-p, --partitions <n>', 'the new, higher partition count', wholeNumber(1))
    .option('-c, --config <key=value>', 'a topic setting; may be repeated', settings)
    .option('--unset <key>', 'a setting to put back to its default; may be repeated', repeated)
    .action(alterTopic);

  clientCommand(topic, 'trim <topic>', 'Delete a topic’s oldest records, for good.', [
    'keelson topic trim events --before 7d',
    'keelson topic trim events --before 120000 --partition 2',
  ])
    .requiredOption('--before <position>', 'an offset, an ISO 8601 time, an age, or end', position)
    .option('-p, --partition <n>', 'trim this partition only', wholeNumber(0))
    .action(async (name: string, flags: TrimFlags) => {
      const { before, partition } = flags;
      const options = { partition, before: before === 'start' ? 0 : before };
      const trimmed = await withAdmin(flags, (client) => client.trimTopic(name, options));
      const partitions = trimmed.map((row) => ({
        partition: row.partition,
        startOffset: row.offset,
      }));
      print(flags, { partitions }, () =>
        table(['PARTITION', 'START'], partitions.map(Object.values)),
      );
    });

  clientCommand(topic, 'delete <topic>', 'Delete a topic and all of its records.', [
    'keelson topic delete events',
  ]).action(async (name: string, flags: ClientFlags) => {
    await withAdmin(flags, (client) => client.deleteTopic(name));
    print(flags, { deleted: name }, () => `Deleted topic ${name}.`);
  });
}

async function createTopic(name: string, flags: TopicFlags): Promise<void> {
  const { partitions, replicas, config } = flags;
  let isNew = true;
  const topic = await withAdmin(flags, (client) =>
    client
      .createTopic(name, { partitions, replicas, settings: config })
      .catch(async (error: KeelsonError) => {
        isNew = false;
        const mayExist = flags.ifNotExists && error.code === 'TOPIC_EXISTS';
        const found = mayExist && (await client.listTopics()).find((one) => one.name === name);
        if (found) return found;
        throw error;
      }),
  );
  const shape = `${counted(topic.partitionCount, 'partition')} of ${counted(topic.replicaCount, 'replica')}`;
  print(
    flags,
    topic,
    () => `${isNew ? 'Created' : 'There is already a'} topic ${name}, with ${shape}.`,
  );
}

async function alterTopic(name: string, flags: TopicFlags): Promise<void> {
  const { partitions, config: set, unset } = flags;
  if (!partitions && !set && !unset) {
    throw new KeelsonError('INVALID_REQUEST', 'Give --partitions, --config or --unset.');
  }
  const altered = await withAdmin(flags, async (client) => {
    // These are two changes. Trying the second first keeps a refusal from leaving half of them made.
    if (partitions) await client.addPartitions(name, partitions, { validateOnly: true });
    if (set || unset) await client.configureTopic(name, { set, unset });
    if (partitions) await client.addPartitions(name, partitions);
    return client.describeTopic(name);
  });
  printTopic(altered, flags);
}

function printTopic(topic: TopicDescription, flags: ClientFlags): void {
  const sized = topic.partitions.map((row) => {
    const copy = row.copies.find(({ nodeId }) => nodeId === row.leader) ?? row.copies[0];
    return {
      ...row,
      highWatermark: copy?.highWatermark ?? null,
      sizeBytes: copy?.sizeBytes ?? null,
    };
  });
  const sizeBytes = sized.reduce((sum, row) => sum + (row.sizeBytes ?? 0), 0);
  const damage = topic.partitions.flatMap(({ partition, copies }) =>
    copies.flatMap(({ nodeId, damage }) =>
      damage.map(
        ({ startOffset, endOffset }) =>
          `Partition ${partition} is damaged on node ${nodeId}, at offsets ${startOffset} to ${endOffset - 1}.`,
      ),
    ),
  );
  const partitions = sized.map((row) => [
    row.partition,
    row.leader,
    row.leaderEpoch,
    row.replicas.join(),
    row.isr.join(),
    row.outOfSync.join(),
    row.startOffset,
    row.highWatermark,
    row.sizeBytes === null ? null : size(row.sizeBytes),
  ]);
  const values = topic.settings.map((row) => [
    row.name,
    withUnit(row.name, row.value) ?? row.value,
    row.isDefault ? 'default' : 'topic',
  ]);
  print(flags, { ...topic, sizeBytes, partitions: sized }, () =>
    [
      `Topic ${topic.name} (id ${topic.id}), ${size(sizeBytes)} before replication`,
      ...(damage.length > 0 ? [damage.join('\n')] : []),
      table(
        [
          'PARTITION',
          'LEADER',
          'EPOCH',
          'REPLICAS',
          'IN-SYNC',
          'OUT-OF-SYNC',
          'START',
          'END',
          'SIZE',
        ],
        partitions,
      ),
      table(['SETTING', 'VALUE', 'SOURCE'], values),
    ].join('\n\n'),
  );
}
