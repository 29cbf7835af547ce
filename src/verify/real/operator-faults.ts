/** What an operator may do to a cluster at the worst of times. */
import { KeelsonError } from '../../model/errors.ts';
import { orRefusal } from '../workloads/recorder.ts';
import type { LocalFault, LocalStrike } from './process-faults.ts';

/** One that the cluster refuses, or leaves in doubt, does not count. */
const operation =
  (perform: (strike: LocalStrike) => Promise<string | undefined>): LocalFault =>
  async (strike) => {
    const target = await orRefusal(perform(strike));
    return target === undefined || target instanceof KeelsonError ? undefined : { target };
  };

export const quorumTransfer = operation(async ({ operator, random }) => {
  const { voters, leaderId } = await operator.describeQuorum();
  const others = voters.filter(({ id }) => id !== leaderId);
  if (others.length === 0) return undefined;
  const { id } = random.pick(others);
  await operator.transferQuorumLeadership(id);
  return `from node ${leaderId} to node ${id}`;
});

/** `lastingVoters` are never removed. The others come and go. */
export const voterChange = (lastingVoters: readonly number[]) =>
  operation(async ({ cluster, node, operator, random }) => {
    const free = cluster.nodes.filter(({ id }) => !lastingVoters.includes(id));
    const { id } = free.includes(node) ? node : random.pick(free);
    const votes = (await operator.describeQuorum()).voters.some((voter) => voter.id === id);
    await (votes ? operator.removeVoter(id) : operator.addVoter(id));
    return `node ${id} ${votes ? 'removed' : 'added'}`;
  });

/** Gives a partition of any topic other replicas, and so may redirect a move. */
export const replicaMove = (leastCount: number, mostCount: number) =>
  operation(async ({ cluster, operator, random }) => {
    const topics = await operator.listTopics();
    if (topics.length === 0) return undefined;
    const { name: topic, partitionCount } = random.pick(topics);
    const partition = random.integer(0, partitionCount - 1);
    const ids = random.shuffle(cluster.nodes.map(({ id }) => id));
    const replicas = ids.slice(0, random.integer(leastCount, mostCount));
    const [outcome] = await operator.placement.move([{ topic, partition, replicas }]);
    return outcome?.error ? undefined : `${topic}/${partition} to ${replicas.join(', ')}`;
  });
