/** Checks of what the members of a group were given, and of its committed offsets. */
import { ofType, type Operation } from '../history.ts';
import { anomaly, type Anomaly } from './anomaly.ts';
import { groupBy } from './group-by.ts';
import type { ObservedLog } from './observed-log.ts';
import { findDrops } from './rising.ts';

type GroupOperation = Operation<'own' | 'consume' | 'commit' | 'committed-offset'>;

export function* checkGroups(
  operations: readonly Operation[],
  logs: readonly ObservedLog[],
): Iterable<Anomaly> {
  const accepted = ofType(operations, 'commit').filter(({ outcome }) => outcome === 'ok');
  const acceptedOf = new Map(groupBy(accepted, ({ client }) => client));
  for (const log of logs) {
    const inGroups = ofType(log.operations, 'own', 'consume', 'commit', 'committed-offset');
    for (const [group, own] of groupBy(inGroups, (operation) => operation.group)) {
      const where = `${log.name} in group ${group}`;
      yield* checkOwners(where, own, acceptedOf);
      yield* checkOffsets(where, own);
      yield* checkConsumption(where, own, log);
    }
  }
}

/**
 * A member that has lapsed may go on thinking that it owns a partition, and the epochs of two members
 * say nothing of their order. So an owner is proved only from its grant to its last accepted commit,
 * of any partition. Within that time no other member may be granted the partition, or commit it.
 */
function* checkOwners(
  where: string,
  operations: readonly GroupOperation[],
  acceptedOf: ReadonlyMap<string, readonly Operation<'commit'>[]>,
): Iterable<Anomaly> {
  const grants = ofType(operations, 'own');
  const commits = ofType(operations, 'commit').filter(({ outcome }) => outcome === 'ok');
  const claims = [
    ...grants.map((by) => ({ by, from: by.asked, until: by.invoked })),
    ...commits.map((by) => ({ by, from: by.invoked, until: by.completed! })),
  ];
  for (const grant of grants) {
    const { client, invoked, completed = Infinity, asked, offset = Infinity } = grant;
    const last = acceptedOf.get(client)?.findLast((commit) => commit.invoked < completed);
    for (const { by, from, until } of claims) {
      if (by.client === client || from < invoked || until > (last?.invoked ?? 0)) continue;
      const explanation = `${by.client} had ${where} while ${client} owned it.`;
      yield anomaly('two-owners', explanation, grant, by, last);
    }
    const ahead = commits.find((commit) => commit.completed! < asked && commit.offset > offset);
    if (ahead) {
      const explanation = `${client} was told to begin ${where} at ${offset}, after a commit of ${ahead.offset}.`;
      yield anomaly('offset-went-back', explanation, ahead, grant);
    }
  }
}

/** The offset only rises, so it is linearizable if no read is too low and each was written. */
function* checkOffsets(where: string, operations: readonly GroupOperation[]): Iterable<Anomaly> {
  const steps = ofType(operations, 'commit', 'committed-offset');
  const isRead = ({ type }: Operation) => type === 'committed-offset';
  for (const [higher, lower] of findDrops(steps, ({ offset }) => offset, isRead)) {
    const explanation = `The offset of ${where} went back from ${higher.offset} to ${lower.offset}.`;
    yield anomaly('offset-went-back', explanation, higher, lower);
  }
  const commitsOf = new Map(groupBy(ofType(steps, 'commit'), ({ offset }) => String(offset)));
  for (const read of ofType(steps, 'committed-offset')) {
    const { offset = 0, completed = Infinity } = read;
    const commits = commitsOf.get(String(offset)) ?? [];
    const written = commits.some((one) => one.outcome !== 'failed' && one.invoked < completed);
    // With no commit in the history, the group's offsets are committed by transactions.
    if (written || offset === 0 || commitsOf.size === 0) continue;
    const explanation = `The offset of ${where} is ${offset}, which nobody can have committed.`;
    yield anomaly('unwritten-offset', explanation, read, commits.at(-1));
  }
}

/** Once the committed offset is past a record, no member will be given that record again. */
function* checkConsumption(
  where: string,
  operations: readonly GroupOperation[],
  log: ObservedLog,
): Iterable<Anomaly> {
  const firstConsumed = new Map<number, number>();
  for (const { records = [], invoked } of ofType(operations, 'consume').toReversed()) {
    for (const [offset] of records) firstConsumed.set(offset, invoked);
  }
  const reads = ofType(operations, 'committed-offset').filter(({ outcome }) => outcome === 'ok');
  let next = 0;
  for (const read of reads.sort((left, right) => left.completed! - right.completed!)) {
    for (; next < (read.offset ?? 0); next++) {
      if (!log.mustHold(next) || (firstConsumed.get(next) ?? Infinity) < read.completed!) continue;
      const explanation = `The offset of ${where} is past ${next}, which no member had consumed.`;
      yield anomaly('record-skipped', explanation, read, log.byOffset.get(next)?.by);
    }
  }
}
