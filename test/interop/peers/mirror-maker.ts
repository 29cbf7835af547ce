/** Kafka's MirrorMaker 2, as `connect-mirror-maker.sh` runs it. */
import type { ChildProcess } from 'node:child_process';
import { closeSync, openSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { installArtifacts, LIGHT_JVM } from './kafka.ts';
import { launch } from './program.ts';

const VERSION = '4.3.2';

const artifacts = ['connect-mirror', 'connect-runtime'].map((name) => [
  'org.apache.kafka',
  name,
  VERSION,
]);

/** It logs to `mirror-maker.log` in the folder. */
export async function startMirrorMaker(
  folder: string,
  properties: string,
  jvm = LIGHT_JVM,
): Promise<ChildProcess> {
  const { classPath } = await installArtifacts('mirror-maker', artifacts);
  const file = join(folder, 'mm2.properties');
  await writeFile(file, properties);
  const args = [...jvm, '-cp', classPath, 'org.apache.kafka.connect.mirror.MirrorMaker', file];
  const log = openSync(join(folder, 'mirror-maker.log'), 'w');
  const child = launch({ program: 'java', args }, ['ignore', log, log]);
  closeSync(log);
  return child;
}
