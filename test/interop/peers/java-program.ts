/** Programs in ../clients that use Kafka's Java libraries. Each is compiled on first use. */
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { installOnce, packageRoot } from './installation.ts';
import { installKafka, KAFKA_VERSION, LIGHT_JVM } from './kafka.ts';
import { run, type Command } from './program.ts';

const COPY_JAR = 'org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy';

interface JavaOptions {
  /** Where the source is, within the package. */
  readonly sourceFolder?: string;
  readonly jvm?: readonly string[];
  /** Maven artifacts beyond the broker's own, without what they depend on. */
  readonly artifacts?: readonly string[];
}

export const KAFKA_STREAMS = `org.apache.kafka:kafka-streams:${KAFKA_VERSION}`;

async function installJar(artifact: string): Promise<string> {
  const options = [`-Dartifact=${artifact}`, '-DoutputDirectory=.'];
  const folder = await installOnce('jar', [artifact], (cwd) =>
    run({ program: 'mvn', args: ['--batch-mode', '--quiet', COPY_JAR, ...options], cwd }),
  );
  return join(folder, '*');
}

export async function javaProgram(
  name: string,
  args: readonly string[],
  { jvm = LIGHT_JVM, artifacts = [], sourceFolder = 'test/interop/clients' }: JavaOptions = {},
): Promise<Command> {
  const source = join(packageRoot, sourceFolder, `${name}.java`);
  const jars = await Promise.all(artifacts.map(installJar));
  const classPath = [(await installKafka()).classPath, ...jars].join(':');
  const pins = [classPath, await readFile(source, 'utf8')];
  const classes = await installOnce('java-program', pins, (folder) =>
    run({ program: 'javac', args: ['-proc:none', '-cp', classPath, '-d', folder, source] }),
  );
  return { program: 'java', args: [...jvm, '-cp', `${classes}:${classPath}`, name, ...args] };
}
