/** Checks that each transaction has one outcome, and that readers of committed records see only that. */
import { ofType, type Operation } from '../history.ts';
import { anomaly, type Anomaly } from './anomaly.ts';
import { groupBy } from './group-by.ts';
import type { ObservedLog, Sighting } from './observed-log.ts';
import { endOf, precedes } from './rising.ts';
import { countWhile, highestBefore } from './sorted.ts';

interface Write {
  readonly log: ObservedLog;
  readonly append: Operation<'append'>;
  readonly value: string;
  /** By the read that began first. */
  readonly seen: Sighting | undefined;
}

type Commit = Operation<'commit-transaction'>;

export function* checkTransactions(
  operations: readonly Operation[],
  logs: readonly ObservedLog[],
): Iterable<Anomaly> {
  const commits = new Map(
    ofType(operations, 'commit-transaction').map((commit) => [commit.transaction, commit]),
  );
  const writes = logs.flatMap((log) =>
    log.appends
      .filter(({ transaction }) => transaction !== undefined)
      .flatMap((append) =>
        append.values.map((value) => ({ log, append, value, seen: log.byValue.get(value) })),
      ),
  );
  const fencers = findFencers(ofType(operations, 'start-producer'));
  for (const [name, own] of groupBy(writes, ({ append }) => append.transaction!)) {
    const commit = commits.get(name);
    const seen = own.find((write) => write.seen)?.seen;
    yield* checkWhole(name, own, commit, seen);
    const fencer = commit && fencers.get(commit.instance);
    if (seen && fencer && precedes(fencer, commit)) {
      const explanation = `Transaction ${name} committed after ${fencer.instance} had fenced its producer.`;
      yield anomaly('zombie-committed', explanation, fencer, commit, seen.by);
    }
  }
  for (const log of new Set(writes.map((write) => write.log))) {
    yield* checkReads(log, commits);
    yield* checkReadsToEnd(log, commits);
  }
}

/** For each instance, the first start to end of those that surely came after its own. */
function findFencers(all: readonly Operation<'start-producer'>[]) {
  const fencers = new Map<string, Operation<'start-producer'> | undefined>();
  const started = all.filter(({ outcome }) => outcome === 'ok');
  for (const starts of groupBy(started, ({ transactionalId }) => transactionalId).values()) {
    // With time running backwards, the first to end is the highest.
    const firstAfter = highestBefore(
      starts,
      ({ invoked }) => -invoked,
      (start) => -endOf(start),
    );
    for (const start of starts) fencers.set(start.instance, firstAfter(-endOf(start)));
  }
  return fencers;
}

function* checkWhole(
  name: string,
  writes: readonly Write[],
  commit: Commit | undefined,
  seen: Sighting | undefined,
): Iterable<Anomaly> {
  const missing = writes.find((write) => !write.seen && write.log.finalReads.length > 0);
  if (!missing || !commit) return;
  const { log, append, value } = missing;
  const lacks = `${log.name} lacks ${value}`;
  if (seen) {
    const explanation = `${seen.value} of transaction ${name} is committed, but ${lacks}.`;
    yield anomaly('torn-transaction', explanation, append, commit, seen.by, log.finalReads[0]);
  } else if (commit.outcome === 'ok') {
    const explanation = `Transaction ${name} was committed, but ${lacks}.`;
    yield anomaly('lost-write', explanation, append, commit, log.finalReads[0]);
  }
}

function* checkReads(log: ObservedLog, commits: ReadonlyMap<string, Commit>): Iterable<Anomaly> {
  for (const { value, by } of log.sightings) {
    const append = log.writers.get(value);
    if (append?.transaction === undefined) continue;
    const commit = commits.get(append.transaction);
    const read = `${value} of transaction ${append.transaction} was read`;
    if (!commit || precedes(by, commit)) {
      yield anomaly('uncommitted-read', `${read} before any commit.`, append, by, commit);
    } else if (commit.outcome === 'failed') {
      yield anomaly('failed-commit-read', `${read}, whose commit surely failed.`, commit, by);
    }
  }
}

function* checkReadsToEnd(
  log: ObservedLog,
  commits: ReadonlyMap<string, Commit>,
): Iterable<Anomaly> {
  const committed = log.appends
    .flatMap((append) => {
      const [commit, landing] = [commits.get(append.transaction ?? ''), log.landing(append)];
      return commit?.outcome === 'ok' && landing ? [{ ...landing, commit }] : [];
    })
    .sort((left, right) => left.offset - right.offset);
  const highestAt = highestBefore(
    committed,
    ({ commit }) => endOf(commit),
    ({ offset }) => offset,
  );
  for (const read of ofType(log.operations, 'read')) {
    if (!read.toEnd || read.outcome !== 'ok') continue;
    const values = new Set(read.records?.map(([, value]) => value));
    const last = highestAt(read.invoked)?.offset ?? -1;
    let at = countWhile(committed, ({ offset }) => offset < read.from);
    for (; at < committed.length && committed[at]!.offset <= last; at++) {
      const { value, commit } = committed[at]!;
      if (!precedes(commit, read) || values.has(value)) continue;
      const explanation = `A read of ${log.name} to its end missed ${value}, whose commit had returned.`;
      yield anomaly('commit-not-seen', explanation, commit, read);
      break;
    }
  }
}
