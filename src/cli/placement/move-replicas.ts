/** The commands that move replicas and leaders. */
import { readFile } from 'node:fs/promises';
import type { Client } from '../../client/index.ts';
import { KeelsonError } from '../../model/errors.ts';
import type { PlannedMove } from '../../model/placement-operations.ts';
import type { ClientFlags } from '../declare.ts';
import { counted, print, size, table } from '../output.ts';
import { withClient } from '../with-client.ts';
import {
  carryOut,
  labelOf,
  printPlan,
  replicasOf,
  throwRefusals,
  untilMoved,
} from './carry-out.ts';
import type { MoveFlags } from './flags.ts';
import { parsePlan, type Target } from './plan-file.ts';

const misuse = (message: string) => new KeelsonError('INVALID_REQUEST', message);

const run = (flags: MoveFlags, plan: (client: Client) => Promise<PlannedMove[]>) =>
  withClient(flags, async (client) => {
    const moves = await plan(client);
    await carryOut(client, moves, flags);
    printPlan(moves, flags);
  });

export const rebalance = (flags: MoveFlags & { topic?: string[] }): Promise<void> =>
  run(flags, ({ placement }) => placement.planMoves({ topics: flags.topic, balance: true }));

export async function move(
  topic: string | undefined,
  flags: MoveFlags & { to?: number[]; replicas?: number; plan?: string },
): Promise<void> {
  const { partition, to, replicas: replicaCount, plan } = flags;
  const given = [topic, partition, to, replicaCount, plan].filter(
    (one) => one !== undefined,
  ).length;
  if (plan !== undefined && given === 1) {
    const targets = parsePlan(await readFile(plan), plan);
    return run(flags, (client) => movesTo(client, targets));
  }
  if (topic !== undefined && replicaCount !== undefined && given === 2) {
    const goal = { topics: [topic], replicaCount, balance: false };
    return run(flags, ({ placement }) => placement.planMoves(goal));
  }
  if (topic !== undefined && partition !== undefined && to && given === 3) {
    return run(flags, (client) => movesTo(client, [{ topic, partition, replicas: to }]));
  }
  throw misuse('Give a topic with --partition and --to, a topic with --replicas, or --plan alone.');
}

async function movesTo(client: Client, targets: readonly Target[]): Promise<PlannedMove[]> {
  const underWay = await client.placement.listMoves();
  const origins = new Map(underWay.map((one) => [labelOf(one), one.from]));
  const placed = await replicasOf(client, targets);
  return targets.flatMap(({ replicas: to, ...named }) => {
    const label = labelOf(named);
    const from = origins.get(label) ?? placed.get(label) ?? [];
    const isThere = to.length > 0 && !origins.has(label) && String(from) === String(to);
    return isThere ? [] : { ...named, from, to };
  });
}

export const printMoves = (flags: MoveFlags): Promise<void> =>
  withClient(flags, async (client) => {
    if (flags.wait) await untilMoved(client, () => true);
    const moves = await client.placement.listMoves();
    const { brokers } = await client.describeCluster();
    const rows = moves.map(({ topic, partition, from, to, copiedBytes, totalBytes, waitsFor }) => [
      topic,
      partition,
      from.join(),
      to.join(),
      `${size(copiedBytes)} of ${size(totalBytes)}`,
      waitsFor.join(),
    ]);
    const rate = (bytes: number) => (bytes > 0 ? `${size(bytes)}/s` : 'default');
    const throttles = brokers
      .filter(({ sendRate, receiveRate }) => sendRate > 0 || receiveRate > 0)
      .map(({ id, sendRate, receiveRate }) => ({ id, sendRate, receiveRate }));
    const throttleRows = throttles.map((one) => [
      one.id,
      rate(one.sendRate),
      rate(one.receiveRate),
    ]);
    print(flags, { moves, throttles }, () =>
      [
        moves.length > 0
          ? table(['TOPIC', 'PARTITION', 'FROM', 'TO', 'COPIED', 'WAITS-FOR'], rows)
          : 'No move is under way.',
        ...(throttles.length > 0 ? [table(['NODE', 'SENDS', 'RECEIVES'], throttleRows)] : []),
      ].join('\n\n'),
    );
  });

/** Undefined stands for every partition. */
async function partitionsNamed(
  client: Client,
  topic: string | undefined,
  { partition }: MoveFlags,
) {
  if (topic === undefined) {
    if (partition === undefined) return undefined;
    throw misuse('--partition needs a topic.');
  }
  if (partition !== undefined) return [{ topic, partition }];
  const { partitions } = await client.describeTopic(topic, { copies: false });
  return partitions.map((one) => ({ topic, partition: one.partition }));
}

export const cancel = (topic: string | undefined, flags: MoveFlags): Promise<void> =>
  withClient(flags, async (client) => {
    const named =
      (await partitionsNamed(client, topic, flags)) ?? (await client.placement.listMoves());
    const outcomes = await client.placement.move(
      named.map((one) => ({ ...one, replicas: undefined })),
    );
    const isMoot = (code?: string) => code === 'NO_MOVE_UNDER_WAY' && flags.partition === undefined;
    const cancelled = outcomes.filter(({ error }) => !isMoot(error?.code));
    throwRefusals(cancelled);
    const partitions = cancelled.map(({ topic, partition }) => ({ topic, partition }));
    print(flags, { partitions }, () => `Cancelled ${counted(partitions.length, 'move')}.`);
  });

export const elect = (topic: string | undefined, flags: MoveFlags): Promise<void> =>
  withClient(flags, async (client) => {
    const outcomes = await client.placement.electLeaders(
      await partitionsNamed(client, topic, flags),
    );
    const needed = outcomes.filter(({ error }) => error?.code !== 'ELECTION_NOT_NEEDED');
    const partitions = needed.flatMap(({ error, ...named }) => (error ? [] : named));
    const summary = `Gave ${counted(partitions.length, 'partition')} back to the preferred replica.`;
    throwRefusals(needed, summary);
    print(flags, { partitions }, () => summary);
  });

export const throttle = (rate: number, flags: ClientFlags & { node?: number }): Promise<void> =>
  withClient(flags, async ({ placement }) => {
    await placement.throttleMoves({ nodeId: flags.node, sendRate: rate, receiveRate: rate });
    const who = flags.node === undefined ? 'each broker' : `node ${flags.node}`;
    const limit = rate > 0 ? `${size(rate)} a second` : 'its replica.move.bytes.per.second';
    print(flags, { rate }, () => `Moves to and from ${who} are limited to ${limit}.`);
  });
