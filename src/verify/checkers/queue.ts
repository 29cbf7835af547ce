/** The checks of Jepsen's queue that the log's checks do not already make. */
import type { Operation } from '../history.ts';
import { anomaly, type Anomaly } from './anomaly.ts';
import { findCycle } from './cycle.ts';
import type { ObservedLog, Sighting } from './observed-log.ts';
import type { Exchange, QueueView } from './queue-view.ts';

/** What was read of one log. */
interface Readings {
  readonly log: ObservedLog;
  readonly byValue: ReadonlyMap<string, Sighting>;
  readonly highest: Sighting | undefined;
}

const MAX_CYCLE_SHOWN = 20;

export function* checkQueue(queue: QueueView, logs: readonly ObservedLog[]): Iterable<Anomaly> {
  if (queue.exchanges.length === 0) return;
  const readings = new Map(logs.map((log) => [log.name, readingsOf(log)]));
  yield* checkReadsFrom(queue, logs);
  yield* checkDelivery(queue, readings);
  for (const exchange of queue.exchanges) yield* checkWhole(exchange, readings);
}

function readingsOf(log: ObservedLog): Readings {
  const byValue = new Map<string, Sighting>();
  let highest: Sighting | undefined;
  for (const sighting of log.sightings) {
    if (sighting.by.type === 'append') continue;
    if (!byValue.has(sighting.value)) byValue.set(sighting.value, sighting);
    if (sighting.offset > (highest?.offset ?? -1)) highest = sighting;
  }
  return { log, byValue, highest };
}

/** A transaction reads only what has been committed, so reads alone put transactions in an order. */
function* checkReadsFrom(queue: QueueView, logs: readonly ObservedLog[]): Iterable<Anomaly> {
  const sources = new Map<Exchange, Set<Exchange>>();
  for (const log of logs) {
    for (const { value, by } of log.sightings) {
      const append = by.type === 'read' ? log.writers.get(value) : undefined;
      const [writer, reader] = [append && queue.originOf(append), queue.originOf(by)];
      if (!writer || !reader) continue;
      if (writer === reader) {
        const explanation = `A transaction read ${value} from ${log.name}, which it had yet to commit.`;
        yield anomaly('uncommitted-read', explanation, reader);
      } else if (writer.steps.length > 1 && reader.steps.length > 1) {
        sources.set(reader, (sources.get(reader) ?? new Set()).add(writer));
      }
    }
  }
  const cycle = findCycle(sources);
  if (!cycle) return;
  const explanation = `Each of ${cycle.length} transactions read what the next one wrote, in a ring.`;
  yield anomaly('read-cycle', explanation, ...cycle.slice(0, MAX_CYCLE_SHOWN));
}

const sendsOf = ({ steps }: Exchange) => steps.filter((step) => step.type === 'send');

function firstSeen(exchange: Exchange, readings: ReadonlyMap<string, Readings>) {
  const seen = sendsOf(exchange).map(({ log, value }) => readings.get(log)!.byValue.get(value));
  return seen.find((sighting) => sighting !== undefined);
}

function* checkWhole(
  exchange: Exchange,
  readings: ReadonlyMap<string, Readings>,
): Iterable<Anomaly> {
  const seen = exchange.steps.length > 1 && firstSeen(exchange, readings);
  if (!seen) return;
  for (const { log: name, value, offset = 0 } of sendsOf(exchange)) {
    const { log, byValue } = readings.get(name)!;
    const witness = log.finalReads.find(({ from = 0 }) => from <= offset);
    if (!witness || byValue.has(value)) continue;
    const explanation = `${seen.value} of a transaction was read, but ${name} lacks ${value}.`;
    yield anomaly('torn-transaction', explanation, exchange, seen.by, witness);
  }
}

/** With no final read, the polls must between them have seen all that was committed. */
function* checkDelivery(
  queue: QueueView,
  readings: ReadonlyMap<string, Readings>,
): Iterable<Anomaly> {
  const polls = [...queue.choices.keys()];
  const isAnyPollLost = polls.some(({ outcome }) => outcome === 'unknown');
  const lastPolls = lastPollsOf(queue);
  const committed = new Set<Exchange | undefined>(
    queue.exchanges.filter(
      (one) => one.outcome === 'ok' || (one.outcome === 'unknown' && firstSeen(one, readings)),
    ),
  );
  for (const { log, byValue, highest } of readings.values()) {
    if (log.finalReads.length > 0) continue;
    const sends = log.appends.filter((one) => committed.has(queue.originOf(one)));
    const lastPoll = lastPolls.get(log.name) ?? lastPolls.get(undefined);
    const lastAck = sends.reduce((latest, send) => Math.max(latest, send.completed ?? 0), 0);
    const isDrained = lastPoll && lastPoll.invoked > lastAck && !brought(lastPoll, log.name);
    for (const send of sends) {
      const [value] = send.values;
      if (byValue.has(value!)) continue;
      const origin = queue.originOf(send)!;
      const sent = `${value} was committed to ${log.name}`;
      // Only a read of another of its values shows that such a transaction committed.
      const sibling = send.outcome === 'ok' ? undefined : firstSeen(origin, readings)?.by;
      const { offset = Infinity } = sendsOf(origin).find(
        (step) => step.value === value && step.log === log.name,
      )!;
      const isPassed = highest && offset < highest.offset;
      if (isPassed && (isDrained || !isAnyPollLost)) {
        const explanation = `${sent}, and nobody read it, though offset ${highest.offset} was read.`;
        yield anomaly(
          sibling ? 'torn-transaction' : 'lost-write',
          explanation,
          send,
          sibling,
          highest.by,
        );
      } else if (isDrained) {
        yield anomaly(
          'unseen-write',
          `${sent}, and no poll ever brought it.`,
          send,
          sibling,
          lastPoll,
        );
      } else {
        yield anomaly('undecided', `${sent}, and the history ends before it is polled.`, send);
      }
    }
  }
}

/** By assigned log, or under no name for a client that never said what it polls. */
function lastPollsOf(queue: QueueView): Map<string | undefined, Exchange> {
  const lastOfChoice = new Map<Operation<'assign' | 'subscribe'> | undefined, Exchange>();
  for (const [poll, choice] of queue.choices) {
    if (poll.outcome === 'ok' && choice?.type !== 'subscribe') lastOfChoice.set(choice, poll);
  }
  const inOrder = [...lastOfChoice].sort(([, left], [, right]) => left.invoked - right.invoked);
  return new Map(
    inOrder.flatMap(([choice, poll]) => (choice?.logs ?? [undefined]).map((log) => [log, poll])),
  );
}

const brought = ({ steps }: Exchange, log: string) =>
  steps.some((step) => step.type === 'poll' && (step.records?.[log]?.length ?? 0) > 0);
