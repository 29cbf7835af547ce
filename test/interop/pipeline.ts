/** A Keelson cluster that feeds another client's pipeline, watches its output, and breaks things. */
import { EventEmitter, once } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Client } from '../../src/client/index.ts';
import { startKeelson } from './keelson-cluster.ts';
import { launch, run } from './peers/program.ts';

const MAIN = fileURLToPath(new URL('../../src/cli/keelson.cjs', import.meta.url));
const PARTITIONS = [0, 1, 2];
const PATIENCE_MS = 90_000;
const FEED_INTERVAL_MS = 20;

export async function until(what, condition) {
  const deadlineMs = Date.now() + PATIENCE_MS;
  while (!(await condition())) {
    if (Date.now() > deadlineMs) throw new Error(`Waited in vain until ${what}.`);
    await setTimeout(50);
  }
}

/** Keeps a program running. It is started again whenever it ends. */
export function supervise(t, command) {
  let isOver = false;
  let errors = '';
  const worker = {
    child: undefined,
    lines: new EventEmitter(),
    starts: 0,
    /** Resolves as soon as it next prints this line. */
    async says(wanted) {
      const signal = AbortSignal.timeout(PATIENCE_MS);
      while ((await once(worker.lines, 'line', { signal }))[0] !== wanted);
    },
  };
  const start = () => {
    worker.starts++;
    worker.child = launch(command);
    createInterface(worker.child.stdout).on('line', (line) => worker.lines.emit('line', line));
    worker.child.stderr.on('data', (text) => (errors = (errors + text).slice(-4000)));
    worker.child.once('close', () => isOver || start());
  };
  t.teardown(() => {
    isOver = true;
    worker.child.kill('SIGKILL');
    if (!t.passed) t.log(errors);
  });
  start();
  return worker;
}

/** Writes `valueAt(0)`, `valueAt(1)` and so on to `input`, until `stopFeeding`. */
export async function startPipeline(t, { input, output, valueAt }) {
  const { dir, nodes, bootstrap } = await startKeelson(t);
  const client = new Client({ bootstrap: nodes.map(({ grpc }) => grpc), timeoutMs: PATIENCE_MS });
  t.teardown(() => client.close());
  for (const topic of [input, output]) {
    await client.createTopic(topic, { partitions: PARTITIONS.length });
  }

  const producer = await client.producer(input);
  const fed = [];
  let isFeeding = true;
  const feed = async () => {
    while (isFeeding) {
      const value = valueAt(fed.length);
      await producer.send({ partition: fed.length % PARTITIONS.length, value });
      fed.push(value);
      await setTimeout(FEED_INTERVAL_MS);
    }
  };
  const feeding = feed();
  // A test that fails closes the client under it.
  feeding.catch(() => {});

  async function read(options) {
    const all = [];
    for (const partition of PARTITIONS) {
      for await (const records of client.read(output, partition, { until: 'end', ...options })) {
        all.push(...records.map(({ key, value }) => [String(key), String(value)]));
      }
    }
    return all;
  }

  const keelson = (...args) => run({ program: process.execPath, args: [MAIN, ...args] });
  return {
    dir,
    bootstrap,
    client,
    fed,
    /** Each key and value of the output, a partition at a time. */
    read,
    stopFeeding() {
      isFeeding = false;
      return feeding;
    },
    /** Resolves once the group has committed all of the input. */
    async untilConsumed(group) {
      let description;
      const isDone = async () => {
        description = await client.describeGroup(group);
        const own = description.partitions.filter(({ topic }) => topic === input);
        return own.reduce((sum, each) => sum + (each.committedOffset ?? 0), 0) === fed.length;
      };
      await until(`${group} has consumed its input`, isDone).catch(async (error) => {
        t.log(JSON.stringify([fed.length, description, await client.listTransactions()]));
        throw error;
      });
    },
    async pidOf(nodeId) {
      const status = JSON.parse(await keelson('cluster', 'status', '--dir', dir, '--json'));
      return status.nodes.find(({ id }) => id === nodeId).pid;
    },
    restartBrokers: () => keelson('cluster', 'up', '--dir', dir),
  };
}
