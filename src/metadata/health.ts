/** What is wrong with a cluster, and what to do about it. */
import {
  isTrusted,
  replicaCountOf,
  takesReplicas,
  targetOf,
  type BrokerState,
  type PartitionState,
} from '../model/cluster.ts';
import { isInternalTopic } from '../model/internal-topics.ts';
import type { Finding, Health } from '../model/placement-operations.ts';
import {
  assessNodes,
  blockersOf,
  caughtUpVoters,
  listed,
  surveyPartitions,
  voterIdsOf,
} from './survey.ts';
import type { Survey, SurveyedPartition, Trouble } from './survey.ts';

type Severity = Finding['severity'];
type Report = (severity: Severity, code: string, problem: string, remedy: string) => void;

const SEVERITIES: readonly Severity[] = ['critical', 'warning', 'notice'];
const RECOVER = '"keelson cluster recover" shows what it would cost to go on without them';

export function assessHealth(survey: Survey): Health {
  const findings: Finding[] = [];
  const report: Report = (severity, code, problem, remedy) =>
    findings.push({ severity, code, problem, remedy });
  const partitions = surveyPartitions(survey);
  const nodes = assessNodes(survey, partitions);
  checkQuorum(survey, report);
  // With no controller nothing is fenced or elected, so the metadata no longer tells the truth.
  if (survey.quorum) {
    checkPartitions(survey, partitions, report);
    checkTroubles(survey.troubles, report);
    for (const { id, replicaCount } of nodes) {
      checkNode(survey, survey.cluster.brokers.get(id)!, replicaCount, report);
    }
    checkLayout(survey, partitions, nodes, report);
  }
  const rank = ({ severity }: Finding) => SEVERITIES.indexOf(severity);
  return { findings: findings.sort((a, b) => rank(a) - rank(b)), nodes };
}

function checkQuorum(survey: Survey, report: Report): void {
  const { cluster, quorum, unheard, nodeId } = survey;
  const voters = voterIdsOf(survey);
  if (!quorum) {
    const absent = voters.filter((id) => unheard.includes(id));
    const why = absent.length > 0 ? ` It cannot reach voters ${listed(absent)}.` : '';
    return report(
      'critical',
      'no-controller',
      `Node ${nodeId} finds no controller, so it takes no writes.${why}`,
      `Start or reconnect a majority of the voters. If they are gone for good, ${RECOVER}.`,
    );
  }
  const good = caughtUpVoters(survey);
  const behind = voters.filter((id) => !good.includes(id));
  if (behind.length > 0) {
    const spare = good.length - Math.floor(voters.length / 2) - 1;
    report(
      'warning',
      'voters-behind',
      `Down or behind among the voters: node ${listed(behind)}. The quorum can lose ${spare > 0 ? spare : 'no'} more.`,
      'Start them, or replace them with "keelson quorum replace-voter".',
    );
  }
  const miscast = voters.filter((id) => cluster.brokers.get(id)?.isBrokerOnly);
  if (miscast.length > 0) {
    const problem = `Voters whose process.roles lacks "controller": ${listed(miscast)}.`;
    report('notice', 'voters-miscast', problem, 'Use "keelson quorum replace-voter".');
  }
  if (voters.length < 3 && cluster.brokers.size >= 3) {
    const problem = `The quorum has ${voters.length} voter${voters.length === 1 ? '' : 's'}, so the loss of one stops the cluster.`;
    report('notice', 'voters-few', problem, 'Make that three with "keelson quorum add-voter".');
  }
}

function checkPartitions(survey: Survey, all: readonly SurveyedPartition[], report: Report): void {
  const { cluster } = survey;
  const isLive = (id: number) => cluster.brokers.get(id)?.fenced === false;
  const hasRoom = (id: number) => isLive(id) && !cluster.brokers.get(id)!.isFull;
  const byKind = new Map<string, SurveyedPartition[]>();
  const kindOf = ({ state, minimum }: SurveyedPartition) => {
    if (!isLive(state.leader)) return 'offline';
    if (state.isr.filter(hasRoom).length < minimum) return 'unwritable';
    const good = state.replicas.filter((id) => isTrusted(state, id) && isLive(id));
    if (state.move && blockersOf(cluster, state).length > 0) return 'stuck';
    if (good.length < replicaCountOf(state)) return 'thin';
    return state.move ? 'moving' : 'well';
  };
  const isStopped = ({ kind }: Trouble) => kind === 'halted' || kind === 'alone';
  const stopped = new Set(survey.troubles.filter(isStopped).map(({ label }) => label));
  for (const partition of all.filter(({ label }) => !stopped.has(label))) {
    const kind = kindOf(partition);
    const alike = byKind.get(kind) ?? [];
    if (alike.push(partition) === 1) byKind.set(kind, alike);
  }
  const each = (kind: string, nodesOf: (state: PartitionState) => readonly number[]) => {
    const found = byKind.get(kind);
    if (!found) return [];
    const nodes = listed(new Set(found.flatMap(({ state }) => nodesOf(state))));
    return [{ names: listed(found.map(({ label }) => label)), nodes }];
  };
  const holders = ({ isr, replicas }: PartitionState) => (isr.length > 0 ? isr : replicas);
  const lacking = (state: PartitionState) =>
    (state.move?.from ?? state.replicas).filter((id) => !isTrusted(state, id) || !hasRoom(id));

  for (const { names, nodes } of each('offline', holders)) {
    const remedy = `Start nodes ${nodes} with their data folders. If those are gone for good, ${RECOVER}.`;
    report('critical', 'partitions-offline', `Partitions with no leader: ${names}.`, remedy);
  }
  for (const { names, nodes } of each('unwritable', lacking)) {
    report(
      'critical',
      'partitions-unwritable',
      `Partitions with fewer usable replicas than min.insync.replicas, which take no writes: ${names}.`,
      `Bring nodes ${nodes} back in sync, or replace them with "keelson cluster drain".`,
    );
  }
  for (const { names, nodes } of each('thin', lacking)) {
    const remedy = `The replicas on node ${nodes} catch up by themselves while it runs and has room.`;
    report(
      'warning',
      'replicas-behind',
      `Partitions with a replica out of sync: ${names}.`,
      remedy,
    );
  }
  for (const { names, nodes } of each('stuck', (state) => blockersOf(cluster, state))) {
    const problem = `Moves that wait for nodes ${nodes}, which are down or full: ${names}.`;
    report('warning', 'moves-stuck', problem, 'Mend those nodes, or use "keelson cluster cancel".');
  }
  for (const { names } of each('moving', () => [])) {
    const remedy = '"keelson cluster moves" shows their progress.';
    report('notice', 'moves-under-way', `Partitions that are being moved: ${names}.`, remedy);
  }
}

// oxfmt-ignore
const troubleTable: Record<Trouble['kind'], [Severity, code: string, what: string, remedy: string]> = {
  halted: ['critical', 'partitions-halted', 'Partitions that damage has stopped', `Start any replica that is down. If no good copy is left, ${RECOVER}.`],
  alone: ['critical', 'partitions-in-doubt', 'Partitions whose leader may have lost its last writes, and hears too few replicas', `Start the other replicas. If they are gone for good, ${RECOVER}.`],
  damaged: ['critical', 'records-damaged', 'Partitions with records that no live replica can read', `Start any replica that is down. If no good copy is left, ${RECOVER}.`],
  forked: ['warning', 'replicas-forked', 'Partitions with a replica that holds committed records which its leader lacks', 'Save that replica’s folder if you need them. "keelson cluster recover" then lets it rejoin.'],
  mending: ['warning', 'replicas-mending', 'Partitions with a damaged replica, which is being repaired', 'Check that node’s disk.'],
};

function checkTroubles(troubles: readonly Trouble[], report: Report): void {
  for (const [kind, [severity, code, what, remedy]] of Object.entries(troubleTable)) {
    const found = troubles.filter((trouble) => trouble.kind === kind);
    if (found.length === 0) continue;
    const names = listed(found.map(({ label, nodeId }) => `${label} on node ${nodeId}`));
    report(severity, code, `${what}: ${names}. ${found[0]!.reason}`, remedy);
  }
}

function checkNode(survey: Survey, broker: BrokerState, replicaCount: number, report: Report) {
  const { id, fenced, isFull, isDraining } = broker;
  const remove = `"keelson cluster remove ${id}"`;
  if (fenced) {
    const remedy = `Start it. If it is gone for good, ${remove} replaces its replicas and forgets it.`;
    report('warning', 'node-down', `Node ${id} is down, or cut off from the controller.`, remedy);
  } else if (survey.unheard.includes(id)) {
    const problem = `Node ${id} is live, but did not answer node ${survey.nodeId}.`;
    const remedy = `Check the network to ${broker.endpoints.peer}, and both logs for peer.refused.`;
    report('warning', 'node-unheard', problem, remedy);
  }
  if (isFull && !fenced) {
    const remedy = 'Free some space there, trim a topic, or move replicas off it.';
    report('warning', 'disk-full', `The disk of node ${id} is nearly full.`, remedy);
  }
  if (isDraining) {
    const problem = `Node ${id} is being drained, and holds ${replicaCount} replica${replicaCount === 1 ? '' : 's'}.`;
    const remedy = `Finish with ${remove}, or keep it with "keelson cluster drain ${id} --undo".`;
    report('notice', 'node-draining', problem, remedy);
  }
}

function checkLayout(
  { cluster }: Survey,
  partitions: readonly SurveyedPartition[],
  nodes: Health['nodes'],
  report: Report,
): void {
  const open = nodes.filter(({ id }) => takesReplicas(cluster.brokers.get(id)!));
  const thin = partitions.filter(
    ({ topic, state }) =>
      isInternalTopic(topic) && targetOf(state).length < Math.min(3, open.length),
  );
  for (const topic of open.length >= 3 ? new Set(thin.map((one) => one.topic)) : []) {
    const problem = `${topic} has fewer than three replicas, so the loss of a node stops some of its coordinators.`;
    const remedy = `Run "keelson cluster move ${topic} --replicas 3".`;
    report('notice', 'coordinators-thin', problem, remedy);
  }
  const counts = open.map(({ replicaCount }) => replicaCount);
  const [fewest, most] = [Math.min(...counts), Math.max(...counts)];
  if (most > 2 * fewest + 2 && !partitions.some(({ state }) => state.move)) {
    const problem = `Brokers hold from ${fewest} to ${most} replicas.`;
    report('notice', 'replicas-uneven', problem, 'Run "keelson cluster rebalance".');
  }
}
