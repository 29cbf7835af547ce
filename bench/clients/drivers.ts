/**
 * Clients in other languages. Each is one process that serves every row and every system, so a JVM
 * warms up once. It takes a job as a line of JSON, does it with new clients, and answers with one.
 *
 * Record `n` goes to partition `n mod partitions`, with the value `n mod count` of a file of values.
 * A producer's clock runs until all are acknowledged: for a Kafka client, from when each partition
 * has one. A consumer's runs from its start, and it checks every value.
 */
import type { ChildProcess } from 'node:child_process';
import { cp, readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { python } from '../../test/interop/peers/clients.ts';
import { installOnce, packageRoot } from '../../test/interop/peers/installation.ts';
import { javaProgram } from '../../test/interop/peers/java-program.ts';
import { launch, run, type Command } from '../../test/interop/peers/program.ts';
import { stubExamples } from '../../test/interop/peers/stub-examples.ts';
import type { Round, Work } from '../rows/row.ts';
import { addressesOf } from '../systems/cluster.ts';
import type { Topic } from '../topic.ts';

const sourceFolder = 'bench/clients/programs';
const source = (name: string) => join(packageRoot, sourceFolder, name);

const NO_BYTECODE = { PYTHONDONTWRITEBYTECODE: '1' };

const programs = {
  java: () => javaProgram('Driver', [], { sourceFolder, jvm: ['-Xmx1G'] }),

  librdkafka: async () => ({
    ...(await python('', [])),
    args: [source('librdkafka.py')],
    env: NO_BYTECODE,
  }),

  async python() {
    const { program, args } = await stubExamples.Python('produce');
    return {
      program,
      args: [source('stub.py')],
      env: { ...NO_BYTECODE, PYTHONPATH: dirname(args[0]!) },
    };
  },

  /** It is built among the examples, which have the stubs. */
  async go() {
    const examples = dirname(dirname((await stubExamples.Go('produce')).program));
    const pins = [examples, await readFile(source('stub.go'), 'utf8')];
    const built = await installOnce('go-driver', pins, async (cwd) => {
      for (const name of ['gen', 'connection', 'go.mod', 'go.sum']) {
        await cp(join(examples, name), join(cwd, name), { recursive: true });
      }
      await cp(source('stub.go'), join(cwd, 'stub.go'));
      await run({
        program: 'go',
        args: ['build', '-buildvcs=false', '-trimpath', '-o', 'stub', '.'],
        cwd,
      });
    });
    return { program: join(built, 'stub'), args: [] };
  },
} satisfies Record<string, () => Promise<Command>>;

export type DriverName = keyof typeof programs;

export interface Job {
  /** Only Java has more than the first two. */
  readonly task: 'produce' | 'consume' | 'transact' | 'consume-committed' | 'commit' | 'tool';
  /** For a Kafka client. */
  readonly settings?: Readonly<Record<string, string>>;
  /** For a stub: the node that it uses for each partition. */
  readonly nodes?: readonly string[];
  readonly valuesFile?: string;
  readonly recordBytes?: number;
  /** How many records to read, or how many transactions each producer makes, however long it takes. */
  readonly count?: number;
  readonly clients?: number;
  /** In each partition, for each transaction. */
  readonly records?: number;
  readonly abortsHalf?: boolean;
  /** One of Kafka's tools, and its arguments. */
  readonly command?: readonly string[];
}

/** `output` is what a tool printed. */
type Answer = Omit<Work, 'interval'> & { readonly output?: string };

const KEPT_ERROR_CHARACTERS = 4000;

const running = new Map<DriverName, { child: ChildProcess; answer: () => Promise<Answer> }>();

async function start(name: DriverName) {
  const child = launch(await programs[name]());
  const lines = createInterface(child.stdout!)[Symbol.asyncIterator]();
  let errors = '';
  child.stderr!.on(
    'data',
    (text: Buffer) => (errors = `${errors}${text.toString()}`.slice(-KEPT_ERROR_CHARACTERS)),
  );
  const answer = async (): Promise<Answer> => {
    const { done, value } = await lines.next();
    if (done) throw new Error(`The ${name} client ended.\n${errors}`);
    return JSON.parse(value);
  };
  running.set(name, { child, answer });
  return { child, answer };
}

export async function drive(
  name: DriverName,
  round: Round,
  topic: Topic,
  job: Job,
): Promise<Work & Answer> {
  const { child, answer } = running.get(name) ?? (await start(name));
  const line = JSON.stringify({
    bootstrap: addressesOf(topic.cluster, 'kafka'),
    topic: topic.name,
    partitions: topic.partitions.length,
    seconds: round.seconds,
    settings: {},
    ...job,
  });
  let answered!: Answer;
  const interval = await round.measure(async () => {
    child.stdin!.write(`${line}\n`);
    answered = await answer();
  }, job.task);
  return { ...answered, interval };
}

/** After a failure, one may be in the midst of a job. */
export function stopDrivers(): void {
  for (const { child } of running.values()) child.kill('SIGKILL');
  running.clear();
}
