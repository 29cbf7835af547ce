/** Apache Kafka's broker, Java client and tools, from Maven Central. Needs `mvn` and Java 17. */
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { installOnce } from './installation.ts';
import { run, type Command } from './program.ts';

export const KAFKA_VERSION = '4.4.0';

const COPY_JARS = 'org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies';

/** Each is a group, a name and a version. */
type Artifacts = readonly (readonly string[])[];

const LOGGING = ['org.apache.logging.log4j', 'log4j-slf4j-impl', '2.25.5'];

const pomOf = (artifacts: Artifacts) => `<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>keelson</groupId><artifactId>kafka-peer</artifactId><version>0</version>
  <dependencies>${artifacts
    .map(
      ([group, name, version]) =>
        `<dependency><groupId>${group}</groupId><artifactId>${name}</artifactId><version>${version}</version></dependency>`,
    )
    .join('\n')}</dependencies>
</project>`;

/** To standard error, which leaves standard output to a tool's answer. */
const loggingSettings = `
appender.console.type=Console
appender.console.name=console
appender.console.target=SYSTEM_ERR
appender.console.layout.type=PatternLayout
appender.console.layout.pattern=[%d] %p %m (%c)%n
rootLogger.level=\${sys:logLevel:-WARN}
rootLogger.appenderRef.console.ref=console
`;

/** For short runs, in which starting is most of the work. Not for measuring. */
export const LIGHT_JVM = ['-Xmx512M', '-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1'];

export const installKafka = () =>
  installArtifacts('kafka', [
    ['org.apache.kafka', 'kafka_2.13', KAFKA_VERSION],
    ['org.apache.kafka', 'kafka-tools', KAFKA_VERSION],
  ]);

/** With all that they depend on. */
export async function installArtifacts(name: string, artifacts: Artifacts) {
  const pom = pomOf([...artifacts, LOGGING]);
  const folder = await installOnce(name, [pom, loggingSettings], async (cwd) => {
    await writeFile(join(cwd, 'pom.xml'), pom);
    await writeFile(join(cwd, 'log4j2.properties'), loggingSettings);
    const options = ['-DincludeScope=runtime', '-DoutputDirectory=jars', '-Dmdep.stripVersion'];
    await run({ program: 'mvn', args: ['--batch-mode', '--quiet', COPY_JARS, ...options], cwd });
  });
  return {
    classPath: `${folder}:${join(folder, 'jars', '*')}`,
    clientsJar: join(folder, 'jars', 'kafka-clients.jar'),
  };
}

export async function kafkaCommand(
  mainClass: string,
  args: readonly string[],
  jvmOptions: readonly string[] = LIGHT_JVM,
): Promise<Command> {
  const { classPath } = await installKafka();
  return { program: 'java', args: [...jvmOptions, '-cp', classPath, mainClass, ...args] };
}

/** Runs what one of Kafka's shell scripts runs, such as `org.apache.kafka.tools.TopicCommand`. */
export async function runKafkaTool(...command: Parameters<typeof kafkaCommand>): Promise<string> {
  return run(await kafkaCommand(...command));
}
