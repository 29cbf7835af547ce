/** Each system's own commands, from launch to exit. */
import assert from 'node:assert/strict';
import { kafkaCommand } from '../../test/interop/peers/kafka.ts';
import { run, type Command } from '../../test/interop/peers/program.ts';
import { valueSources } from '../clients/values.ts';
import { keelsonCommand } from '../systems/keelson.ts';
import { Topic } from '../topic.ts';
import { brokerCosts, type Round, type Row } from './row.ts';

const systems = ['keelson-grpc', 'kafka-tuned'] as const;

/** For each second of a round. */
const FILE_BYTES = 5e6;

/** What Kafka's own scripts give its tools. */
const TOOL_JVM = ['-Xmx512M'];

/** Gives the words of Keelson's command, or the class and words of Kafka's. */
async function commandFor(
  { system, cluster }: Round,
  ours: string[],
  [tool, ...theirs]: string[],
): Promise<Command> {
  const { grpc, kafka } = cluster.brokers[0]!;
  return system === 'keelson-grpc'
    ? keelsonCommand(...ours, `--bootstrap=${grpc}`)
    : kafkaCommand(
        `org.apache.kafka.tools.${tool}`,
        [...theirs, `--bootstrap-server=${kafka}`],
        TOOL_JVM,
      );
}

async function timeCommand(round: Round, command: Command, part: string, input?: string) {
  let output = '';
  const interval = await round.measure(async () => (output = await run(command, input)), part);
  return { ...interval, output };
}

const listingRow: Row = {
  name: 'cli-list',
  description: '`keelson topic list` against `kafka-topics --list`, from launch to exit',
  systems,
  async run(round) {
    const topic = await new Topic(round.cluster, 1).create();
    const command = await commandFor(round, ['topic', 'list'], ['TopicCommand', '--list']);
    const { seconds, output } = await timeCommand(round, command, 'list');
    assert(output.includes(topic.name), output);
    await topic.delete();
    return { seconds };
  },
};

const fileRow: Row = {
  name: 'cli-file',
  description: `\`keelson produce\` and \`consume\` against Kafka’s console tools, from launch to exit: lines of text in one partition, ${FILE_BYTES / 1e6} MB for each second of a round`,
  systems,
  async run(round) {
    const text = valueSources.text().toString().replaceAll(/\n+/g, '\n');
    const file = text.repeat(Math.ceil((FILE_BYTES * round.seconds) / text.length));
    const [lineCount, megabytes] = [file.split('\n').length - 1, Buffer.byteLength(file) / 1e6];
    const topic = await new Topic(round.cluster, 1).create();
    const { name } = topic;
    const produce = await commandFor(
      round,
      ['produce', name],
      ['ConsoleProducer', `--topic=${name}`],
    );
    const produced = await timeCommand(round, produce, 'produce', file);
    const consume = await commandFor(
      round,
      ['consume', name, '--exit-at-end'],
      [
        'consumer.ConsoleConsumer',
        `--topic=${name}`,
        '--partition=0',
        '--offset=earliest',
        `--max-messages=${lineCount}`,
      ],
    );
    const consumed = await timeCommand(round, consume, 'consume');
    assert(consumed.output === file, 'What was consumed differs from the file.');
    await topic.delete();
    return {
      'produce MB/s': megabytes / produced.seconds,
      'consume MB/s': megabytes / consumed.seconds,
      ...brokerCosts(produced, lineCount),
    };
  },
};

export const commandLineRows: readonly Row[] = [listingRow, fileRow];
