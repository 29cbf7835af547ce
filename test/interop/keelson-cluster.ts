/** Three Keelson processes under the `keelson` command, seen over gRPC only through grpcurl. */
import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { scratchFolder } from '../support/scratch-folder.ts';
import { freePorts } from './peers/free-ports.ts';
import { grpcurl } from './peers/grpcurl.ts';
import { run } from './peers/program.ts';

const MAIN = fileURLToPath(new URL('../../src/cli/keelson.cjs', import.meta.url));
const NODES = 3;
const PORTS_PER_NODE = 4;

const keelson = (...args) => run({ program: process.execPath, args: [MAIN, ...args] });

export async function startKeelson(t) {
  const dir = scratchFolder(t);
  const down = () => {
    process.off('exit', down);
    execFileSync(process.execPath, [MAIN, 'cluster', 'down', '--dir', dir], { stdio: 'pipe' });
  };
  // The nodes are detached, and a run that is interrupted skips its teardowns.
  process.on('exit', down);
  t.teardown(down);

  const [basePort] = await freePorts(NODES * PORTS_PER_NODE);
  await keelson('cluster', 'up', '--dir', dir, `--nodes=${NODES}`, `--base-port=${basePort}`);
  const { nodes } = JSON.parse(await keelson('cluster', 'status', '--dir', dir, '--json'));
  return { dir, nodes, down, bootstrap: nodes.map(({ kafka }) => kafka).join() };
}

/** Every response of a call, as JSON. The method is found by reflection. */
export async function call(node, method, request = {}) {
  const output = await grpcurl(
    ['-d', '@', node.grpc, `keelson.v1.${method}`],
    JSON.stringify(request),
  );
  return JSON.parse(`[${output.replaceAll('}\n{', '},{')}]`);
}

export const createTopic = (node, topic, partitionCount) =>
  call(node, 'TopicService/CreateTopic', { topic, partitionCount });

export async function describeTopic(node, topic) {
  const [description] = await call(node, 'TopicService/DescribeTopic', { topic });
  return description;
}

/** All that a partition holds: its `records`, or its `batches` as they are stored. */
export async function readPartition(node, topic, partition, form = 'records') {
  const request = { topic, partition, stopAtEnd: true, encoded: form === 'batches' };
  const responses = await call(node, 'LogService/Read', request);
  return responses.flatMap((response) => response[form] ?? []);
}
