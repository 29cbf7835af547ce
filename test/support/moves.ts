/** For scenarios that change a cluster's shape. */
import { unwrap } from '../../src/model/errors.ts';

const TIMEOUT_MS = 10_000;

export const placementOf = (cluster) => cluster.controller.operations.placement;

/** Of partition 0. With no replicas, it cancels. */
export async function move(cluster, replicas, topic = 'topic') {
  const moves = [{ topic, partition: 0, replicas }];
  return unwrap(await placementOf(cluster).move({ moves }, TIMEOUT_MS))[0];
}

export const moved = (cluster, topic, replicas) =>
  cluster.until(
    `the partition is on ${replicas.join()}`,
    () => !topic.state.move && topic.state.replicas.join() === replicas.join(),
  );

export const foldersOf = (node) => [
  ...new Set(node.disk.files().flatMap(({ path }) => /^topics\/topic-0-[^/]+/.exec(path) ?? [])),
];

/** Writes every 10 ms. Returns what stops that, throws if any write failed, and gives the values. */
export function writeSteadily(cluster, topic, node, padding = '') {
  const values = [];
  const writes = [];
  const stop = new AbortController();
  const writing = (async () => {
    while (!stop.signal.aborted) {
      values.push(`${values.length}${padding}`);
      writes.push(topic.append(node, values.at(-1)));
      await cluster.sleep(10);
    }
  })();
  return async () => {
    stop.abort();
    await writing;
    (await Promise.all(writes)).forEach(unwrap);
    return values;
  };
}

export const healthOf = async (node) =>
  unwrap(await node.operations.placement.checkHealth(TIMEOUT_MS));

/** The codes of all but the notices. */
export const findingsOf = async (node) =>
  (await healthOf(node)).findings.flatMap(({ severity, code }) =>
    severity === 'notice' ? [] : code,
  );
