import { availableParallelism, cpus, release, totalmem, type } from 'node:os';
import { counted } from '../src/cli/output.ts';
import { KAFKA_VERSION } from '../test/interop/peers/kafka.ts';
import { run } from '../test/interop/peers/program.ts';

export async function describeMachine(scratch: string, withJava: boolean): Promise<string> {
  const fileSystem = await run({ program: 'df', args: ['--output=fstype', scratch] });
  const java = withJava && (await run({ program: 'java', args: ['--version'] })).split('\n')[0];
  return [
    `${counted(availableParallelism(), 'core')} of ${cpus()[0]?.model}`,
    `${Math.round(totalmem() / 2 ** 30)} GiB`,
    `${type()} ${release()}`,
    fileSystem.split('\n')[1],
    `Node ${process.versions.node}`,
    ...(java ? [`Kafka ${KAFKA_VERSION} on ${java}`] : []),
  ].join(', ');
}
