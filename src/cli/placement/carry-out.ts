/** Starts moves, and follows them to their end. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '../../client/index.ts';
import type { PartitionOutcome } from '../../client/placement-admin.ts';
import { KeelsonError } from '../../model/errors.ts';
import type {
  MoveProgress,
  NamedPartition,
  PlannedMove,
} from '../../model/placement-operations.ts';
import { counted, print, remark, size, table } from '../output.ts';
import { withProgress } from '../progress.ts';
import type { MoveFlags } from './flags.ts';
import { toPlan } from './plan-file.ts';

export const POLL_MS = 250;
const MOVES_PER_POLL_MS = 5;
const MAX_NAMED_REFUSALS = 10;

export const labelOf = ({ topic, partition }: NamedPartition): string => `${topic}/${partition}`;

export function throwRefusals(outcomes: readonly PartitionOutcome[], afterword = ''): void {
  const errors = outcomes.flatMap(({ error }) => error ?? []);
  if (errors.length === 0) return;
  const messages = [...new Set(errors.map(({ message }) => message))];
  const rest = messages.splice(MAX_NAMED_REFUSALS).length;
  const lines = [...messages, rest > 0 ? `And ${rest} more.` : '', afterword].filter(Boolean);
  throw new KeelsonError(errors[0]!.code, lines.join('\n'), errors[0]!.outcome);
}

function summaryOf(moves: readonly PlannedMove[]): string {
  const copies = moves.flatMap(({ from, to }) => to.filter((id) => !from.includes(id))).length;
  return `${counted(moves.length, 'partition')}, with ${counted(copies, 'new replica')}`;
}

export function printPlan(moves: readonly PlannedMove[], flags: MoveFlags): void {
  const rows = moves.map(({ topic, partition, from, to }) => [
    topic,
    partition,
    from.join(),
    to.join(),
  ]);
  print(flags, toPlan(moves), () => {
    if (moves.length === 0) return 'Nothing needs to move.';
    if (!flags.dryRun) return `${flags.wait === false ? 'Moving' : 'Moved'} ${summaryOf(moves)}.`;
    return `${table(['TOPIC', 'PARTITION', 'FROM', 'TO'], rows)}\n\nThis would move ${summaryOf(moves)}.`;
  });
}

const isGone = (error: KeelsonError | null) =>
  error?.code === 'UNKNOWN_TOPIC' || error?.code === 'UNKNOWN_PARTITION';

const topicIdsOf = async (client: Client) =>
  new Map((await client.listTopics()).map(({ name, id }) => [name, id]));

/** If any of the moves would be refused, it makes none. A topic that is deleted meanwhile needs none. */
export async function carryOut(client: Client, plan: readonly PlannedMove[], flags: MoveFlags) {
  const { placement } = client;
  const moves = plan.map(({ topic, partition, to }) => ({ topic, partition, replicas: to }));
  const existed = new Set(plan.filter(({ from }) => from.length > 0).map(labelOf));
  const request = async (validateOnly: boolean) =>
    (await placement.move(moves, { validateOnly })).filter(
      (one) => !(isGone(one.error) && existed.has(labelOf(one))),
    );
  const idsBefore = await topicIdsOf(client);
  throwRefusals(await request(true), 'Nothing was moved.');
  if (flags.dryRun) return;
  if (flags.throttle !== undefined) {
    await placement.throttleMoves({ sendRate: flags.throttle, receiveRate: flags.throttle });
  }
  throwRefusals(await request(false), 'Any other moves have begun.');
  if (flags.wait === false || plan.length === 0) return;

  remark(`Moving ${summaryOf(plan)}. That goes on if this command is interrupted.`);
  const labels = new Set(plan.map(labelOf));
  await untilMoved(client, (move) => labels.has(labelOf(move)));
  const placed = await replicasOf(client, plan);
  const idsAfter = await topicIdsOf(client);
  const lasting = plan.filter(
    (move) => placed.has(labelOf(move)) && idsAfter.get(move.topic) === idsBefore.get(move.topic),
  );
  const astray = lasting.find((move) => String(placed.get(labelOf(move))) !== String(move.to));
  if (astray) {
    throw new KeelsonError(
      'CANCELLED',
      `The move of ${labelOf(astray)} was cancelled or redirected.`,
    );
  }
  // One that cannot lead now gets its partition when it is back in sync.
  await placement.electLeaders(lasting);
}

/** By label, for every partition of those of these topics that exist. */
export async function replicasOf(client: Client, named: readonly { topic: string }[]) {
  const replicas = new Map<string, readonly number[]>();
  for (const topic of new Set(named.map((one) => one.topic))) {
    const { partitions } = await client
      .describeTopic(topic, { copies: false })
      .catch((error: KeelsonError) => {
        if (isGone(error)) return { partitions: [] };
        throw error;
      });
    for (const one of partitions) replicas.set(labelOf({ topic, ...one }), one.replicas);
  }
  return replicas;
}

export async function untilMoved(client: Client, isAwaited: (move: MoveProgress) => boolean) {
  const sizes = new Map<string, number>();
  let left: MoveProgress[] = [];
  const describe = () => {
    const totalBytes = [...sizes.values()].reduce((sum, bytes) => sum + bytes, 0);
    const leftBytes = left.reduce((sum, move) => sum + move.totalBytes - move.copiedBytes, 0);
    const blockers = [...new Set(left.flatMap(({ waitsFor }) => waitsFor))];
    const waiting = blockers.length > 0 ? `, waiting for node ${blockers.join(', ')}` : '';
    return `${counted(left.length, 'move')} left, ${size(totalBytes - leftBytes)} of ${size(totalBytes)} copied${waiting}`;
  };
  const follow = async () => {
    while ((left = (await client.placement.listMoves()).filter(isAwaited)).length > 0) {
      for (const move of left) sizes.set(labelOf(move), move.totalBytes);
      // Each node measures all of its moving replicas for each answer.
      await sleep(Math.max(POLL_MS, left.length / MOVES_PER_POLL_MS));
    }
  };
  await withProgress(describe, follow());
}
