/** For scenarios in which an operator gives data up. */
import { unwrap } from '../../src/model/errors.ts';
import { placementOf } from './moves.ts';
import { createPartition } from './scenario.ts';

const TIMEOUT_MS = 10_000;

export const planOf = async (cluster) =>
  unwrap(await placementOf(cluster).planRecovery(TIMEOUT_MS));
export const accept = (cluster, plan) => placementOf(cluster).recoverPartitions(plan, TIMEOUT_MS);

export async function recoverQuorum({ operations: { placement } }) {
  return placement.recoverQuorum(unwrap(await placement.describeMetadataCopy()), TIMEOUT_MS);
}

/** Node 6 has only `a`. Nodes 4 and 5, which also committed `b` and `c`, are down. */
export async function strand(cluster) {
  const topic = await createPartition(cluster, [4, 5, 6]);
  unwrap(await topic.append(cluster.node(4), 'a'));
  await cluster.node(6).stop();
  for (const value of ['b', 'c']) unwrap(await topic.append(cluster.node(4), value));
  await cluster.sleep(3000);
  for (const id of [4, 5]) cluster.node(id).crash();
  await cluster.node(6).start();
  await cluster.sleep(1000);
  return topic;
}
