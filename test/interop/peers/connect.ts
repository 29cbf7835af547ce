/** Kafka Connect and MirrorMaker 2, as Kafka's shell scripts run them. */
import type { ChildProcess } from 'node:child_process';
import { closeSync, openSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { installArtifacts, LIGHT_JVM } from './kafka.ts';
import { launch } from './program.ts';

const artifacts = [
  ['org.apache.kafka', 'connect-mirror', '4.3.2'],
  ['org.apache.kafka', 'connect-runtime', '4.3.2'],
  ['org.apache.kafka', 'connect-file', '4.3.1'],
];

/** The program logs to `NAME.log` in the folder. */
const starterOf =
  (name: string, mainClass: string) =>
  async (folder: string, properties: string, jvm = LIGHT_JVM): Promise<ChildProcess> => {
    const { classPath } = await installArtifacts('connect', artifacts);
    const file = join(folder, `${name}.properties`);
    await writeFile(file, properties);
    const args = [...jvm, '-cp', classPath, `org.apache.kafka.connect.${mainClass}`, file];
    const log = openSync(join(folder, `${name}.log`), 'a');
    const child = launch({ program: 'java', args }, ['ignore', log, log]);
    closeSync(log);
    return child;
  };

export const startMirrorMaker = starterOf('mirror-maker', 'mirror.MirrorMaker');

export const startConnectWorker = starterOf('connect', 'cli.ConnectDistributed');
