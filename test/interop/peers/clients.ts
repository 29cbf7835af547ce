/**
 * Kafka's clients, each installed on first use and driven by a small program with one contract.
 *
 * A producer is idempotent. It sends each `key⇥value` line of its input as it comes, and ends with
 * status 0 only once all are acknowledged. A consumer joins no group. It reads every partition from
 * its start, and prints `partition⇥offset⇥key⇥value` lines until it is killed. A member prints the
 * same for what its group gives it, and commits as it goes. When its input ends, it leaves.
 */
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { compressions } from '../../../src/model/compression/codecs.ts';
import type { Compression } from '../../../src/model/records.ts';
import { debianProgram } from './debian.ts';
import { installOnce, packageRoot } from './installation.ts';
import { javaProgram } from './java-program.ts';
import { run, type Command } from './program.ts';

export interface KafkaClient {
  readonly codecs: readonly Compression[];
  producer(bootstrap: string, topic: string, codec: Compression): Promise<Command>;
  consumer(bootstrap: string, topic: string): Promise<Command>;
  readonly groupProtocols: readonly string[];
  member?(bootstrap: string, topic: string, group: string, protocol: string): Promise<Command>;
}

const KCAT = 'kcat=1.7.1-*';

const source = (name: string) => join(packageRoot, 'test/interop/clients', name);
const contentsOf = (...names: string[]) =>
  Promise.all(names.map((name) => readFile(source(name), 'utf8')));

export const javaClient = (...args: string[]): Promise<Command> => javaProgram('JavaClient', args);

export async function python(script: string, args: string[]): Promise<Command> {
  const venv = await installOnce('python', await contentsOf('requirements.txt'), async (folder) => {
    await run({ program: 'python3', args: ['-m', 'venv', folder] });
    const install = ['-m', 'pip', 'install', '--requirement', source('requirements.txt')];
    await run({ program: join(folder, 'bin/python'), args: install });
  });
  return { program: join(venv, 'bin/python'), args: [source(script), ...args] };
}

async function franzGo(...args: string[]): Promise<Command> {
  const pins = await contentsOf('franz/main.go', 'franz/go.mod');
  const built = await installOnce('franz-go', pins, (folder) =>
    run({ program: 'go', args: ['build', '-o', join(folder, 'client')], cwd: source('franz') }),
  );
  return { program: join(built, 'client'), args };
}

async function kafkaJs(script: string, args: string[]): Promise<Command> {
  const path = fileURLToPath(new URL(`../clients/${script}`, import.meta.url));
  return { program: process.execPath, args: [path, ...args], cwd: packageRoot };
}

export const kcat = (...args: string[]) => debianProgram(KCAT, 'usr/bin/kcat', args);

const byContract = (
  codecs: readonly Compression[],
  groupProtocols: readonly string[],
  command: (...args: string[]) => Promise<Command>,
): KafkaClient => ({
  codecs,
  groupProtocols,
  producer: (...args) => command('produce', ...args),
  consumer: (...args) => command('consume', ...args),
  member: (...args) => command('join', ...args),
});

export const kafkaClients: Readonly<Record<string, KafkaClient>> = {
  Java: byContract(compressions, ['classic', 'consumer'], javaClient),
  'franz-go': byContract(compressions, ['classic'], franzGo),
  'kafka-python': byContract(compressions, ['classic'], (...args) =>
    python('kafka_python_client.py', args),
  ),
  'confluent-kafka': byContract(compressions, ['classic', 'consumer'], (...args) =>
    python('confluent_client.py', args),
  ),
  // oxfmt-ignore
  kcat: {
    codecs: compressions,
    groupProtocols: [],
    producer: (bootstrap, topic, codec) =>
      kcat('-P', '-b', bootstrap, '-t', topic, '-K', '\t', '-X', `compression.codec=${codec}`, '-X', 'enable.idempotence=true'),
    consumer: (bootstrap, topic) =>
      kcat('-C', '-b', bootstrap, '-t', topic, '-o', 'beginning', '-u', '-f', '%p\t%o\t%k\t%s\n', '-X', 'check.crcs=true'),
  },
  // Its other codecs are plug-ins by others.
  KafkaJS: byContract(['none', 'gzip'], ['classic'], (...args) =>
    kafkaJs('kafkajs-client.js', args),
  ),
};
