import assert from 'node:assert/strict';
import { readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { run } from '../../test/interop/peers/program.ts';
import { keelsonCommand } from '../systems/keelson.ts';
import { Topic } from '../topic.ts';
import { brokerCosts, type Row } from './row.ts';

/** With the default length of a round, the file has about 100 MB. */
const LINES_PER_SECOND = 340_000;

const lineAt = (index: number) => `${index} `.padEnd(40 + ((index * 37) % 119), 'lorem ipsum ');

export const textFileRow: Row = {
  name: 'file',
  description:
    '`keelson produce` and `keelson consume` of lines of about 100 B, in one partition, from launch to exit',
  systems: ['keelson-grpc'],

  async run(round) {
    const { cluster, seconds } = round;
    const lineCount = Math.ceil(LINES_PER_SECOND * seconds);
    const file = join(cluster.folder, 'lines.txt');
    await writeFile(file, Array.from({ length: lineCount }, (_, at) => `${lineAt(at)}\n`).join(''));
    const topic = await new Topic(cluster, 1).create();
    const keelson = (...args: string[]) =>
      run(keelsonCommand(...args, `--bootstrap=${cluster.brokers[0]!.grpc}`));

    const produced = await round.measure(() => keelson('produce', topic.name, file), 'produce');
    let output = '';
    const consumed = await round.measure(async () => {
      output = await keelson('consume', topic.name, '--exit-at-end');
    }, 'consume');
    assert(output === (await readFile(file, 'utf8')), 'What was consumed differs from the file.');
    await rm(file);
    await topic.delete();
    return {
      'produce MB/s': output.length / 1e6 / produced.seconds,
      'consume MB/s': output.length / 1e6 / consumed.seconds,
      ...brokerCosts(produced, lineCount),
    };
  },
};
