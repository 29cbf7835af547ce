/** Checks of what the members of a group were given, and of its committed offsets. */
import { ofType, type Operation } from '../history.ts';
import { anomaly, type Anomaly } from './anomaly.ts';
import { groupBy } from './group-by.ts';
import type { ObservedLog } from './observed-log.ts';
import { endOf, findDrops, precedes } from './rising.ts';
import { countWhile, highestBefore } from './sorted.ts';

type GroupOperation = Operation<'own' | 'consume' | 'commit' | 'committed-offset'>;

export function* checkGroups(
  operations: readonly Operation[],
  logs: readonly ObservedLog[],
): Iterable<Anomaly> {
  const accepted = ofType(operations, 'commit').filter(({ outcome }) => outcome === 'ok');
  const acceptedOf = groupBy(accepted, ({ client }) => client);
  for (const log of logs) {
    const inGroups = ofType(log.operations, 'own', 'consume', 'commit', 'committed-offset');
    for (const [group, own] of groupBy(inGroups, (operation) => operation.group)) {
      const where = `${log.name} in group ${group}`;
      yield* checkOwners(where, own, acceptedOf);
      yield* checkEpochs(where, own);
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
  ].sort((left, right) => left.from - right.from);
  const highestAt = highestBefore(commits, endOf, ({ offset }) => offset);
  const consumedBy = groupBy(ofType(operations, 'consume'), ({ client }) => client);
  for (const grant of grants) {
    const { client, invoked, asked } = grant;
    const own = acceptedOf.get(client) ?? [];
    const last = own[countWhile(own, (commit) => commit.invoked < endOf(grant)) - 1];
    const provedUntil = last?.invoked ?? -1;
    let at = countWhile(claims, ({ from }) => from < invoked);
    for (; at < claims.length && claims[at]!.from <= provedUntil; at++) {
      const { by, until } = claims[at]!;
      if (by.client === client || until > provedUntil) continue;
      const explanation = `${by.client} had ${where} while ${client} owned it.`;
      yield anomaly('two-owners', explanation, grant, by, last);
      break;
    }
    // A client library does not say where it was told to begin, but its first records do.
    const consumed = consumedBy.get(client) ?? [];
    const next = consumed[countWhile(consumed, (one) => one.invoked < invoked)];
    const first = grant.offset === undefined && next && !precedes(grant, next) ? next : undefined;
    const offset = grant.offset ?? first?.from ?? Infinity;
    const ahead = highestAt(asked);
    if (ahead && ahead.offset > offset) {
      const explanation = `${client} was told to begin ${where} at ${offset}, after a commit of ${ahead.offset}.`;
      yield anomaly('offset-went-back', explanation, ahead, grant, first);
    }
  }
}

/** Whatever their order, one epoch's assignment gives a partition to one member. */
function* checkEpochs(where: string, operations: readonly GroupOperation[]): Iterable<Anomaly> {
  const commits = ofType(operations, 'commit').filter(({ outcome }) => outcome === 'ok');
  const memberOf = ({ instanceId, client }: Operation<'commit'>) => instanceId ?? client;
  for (const [epoch, [first, ...others]] of groupBy(commits, (commit) => commit.epoch)) {
    const rival = others.find((other) => memberOf(other) !== memberOf(first!));
    if (epoch === undefined || !rival) continue;
    const explanation = `${first!.client} and ${rival.client} both committed ${where} in epoch ${epoch}.`;
    yield anomaly('two-owners', explanation, first, rival);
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
  const commits = ofType(steps, 'commit');
  const commitsOf = groupBy(commits, ({ offset }) => offset);
  const possible = commits.filter(({ outcome }) => outcome !== 'failed');
  const firstOf = new Map(possible.reverse().map(({ offset, invoked }) => [offset, invoked]));
  for (const read of ofType(steps, 'committed-offset')) {
    const { offset = 0 } = read;
    const written = (firstOf.get(offset) ?? Infinity) < endOf(read);
    // With no commit in the history, the group's offsets are committed by transactions.
    if (written || offset === 0 || commitsOf.size === 0) continue;
    const explanation = `The offset of ${where} is ${offset}, which nobody can have committed.`;
    yield anomaly('unwritten-offset', explanation, read, commitsOf.get(offset)?.at(-1));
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
  let owed = reads.length > 0 ? log.nextOwed(0) : undefined;
  for (const read of reads.sort((left, right) => endOf(left) - endOf(right))) {
    for (; owed && owed.offset < (read.offset ?? 0); owed = log.nextOwed(owed.offset + 1)) {
      if ((firstConsumed.get(owed.offset) ?? Infinity) < endOf(read)) continue;
      const explanation = `The offset of ${where} is past ${owed.offset}, which no member had consumed.`;
      yield anomaly('record-skipped', explanation, read, owed.by);
    }
  }
}
