/** Writes a history as Jepsen does: a map on each line, for each invocation and each completion. */
import { countWhile } from '../checkers/sorted.ts';
import type { QueueStep } from '../history-queue.ts';
import type { Operation } from '../history.ts';
import { keyword, mapOf, toEdn } from './edn.ts';
import type { Recording } from './history-builder.ts';
import { OWN } from './jepsen-requests.ts';

interface Event {
  readonly at: number;
  readonly operation: Operation;
  readonly isEnd: boolean;
}

const TYPES = { ok: 'ok', failed: 'fail', unknown: 'info' } as const;

const nanoseconds = (ms: number) => Math.round(ms * 1e6);

export function* toJepsenLines({ history, faults }: Recording): Iterable<string> {
  const events = eventsOf(history);
  const zeroMs = history[0]?.invokedMs ?? 0;
  const strikes = faults
    .flatMap(({ name, target, startMs, endMs }, id) => [
      { f: `start-${name}`, target, atMs: startMs, id },
      ...(endMs === undefined ? [] : [{ f: `stop-${name}`, target, atMs: endMs, id }]),
    ])
    .sort((left, right) => left.atMs - right.atMs);
  // Times from 1970 do not fit in a double as nanoseconds.
  const timeOf = (ms: number) => nanoseconds(zeroMs > 1e9 ? ms - zeroMs : ms);
  let [index, struck] = [0, 0];
  function* nemesisUntil(ms: number) {
    for (; struck < strikes.length && strikes[struck]!.atMs <= ms; struck++) {
      const { f, target = null, atMs, id } = strikes[struck]!;
      const head = { index: index++, time: timeOf(atMs), type: keyword('info') };
      const process = keyword('nemesis');
      yield toEdn({ ...head, process, f: keyword(f), value: target, [`${OWN}fault`]: id });
    }
  }
  const processes = new Processes();
  const hasKeys = history.some((one) => one.type === 'action' && one.key !== '');
  const isMixed = history.some((one) => 'steps' in one) && history.some(isRegister);
  for (const { operation, isEnd } of events) {
    const { client, invokedMs, completedMs = invokedMs, outcome, code, message } = operation;
    const atMs = isEnd ? completedMs : invokedMs;
    yield* nemesisUntil(atMs);
    const form =
      isRegister(operation) && !isMixed
        ? registerForm(operation, isEnd, hasKeys)
        : (queueForm(operation, isEnd) ?? ownForm(operation, isEnd, events));
    yield toEdn({
      index: index++,
      time: timeOf(atMs),
      type: keyword(isEnd ? TYPES[outcome] : 'invoke'),
      process: isEnd ? processes.end(operation) : processes.begin(operation),
      ...form,
      ...(isEnd ? { error: message, [`${OWN}code`]: code } : { [`${OWN}client`]: client }),
    });
  }
  yield* nemesisUntil(Infinity);
}

/** Operations that meet at one instant are concurrent, so invocations come first. */
function eventsOf(history: readonly Operation[]): Event[] {
  const ended = history.filter(({ completed }) => completed !== undefined);
  return [
    ...history.map((operation) => ({ at: operation.invoked, operation, isEnd: false })),
    ...ended.map((operation) => ({ at: operation.completed!, operation, isEnd: true })),
  ].sort((left, right) => left.at - right.at);
}

/** A Jepsen process does one thing at a time, and nothing after an unknown outcome. */
class Processes {
  readonly #idle = new Map<string, number[]>();
  readonly #busy = new Map<Operation, number>();
  #count = 0;

  begin(operation: Operation): number {
    const process = this.#idle.get(operation.client)?.pop() ?? this.#count++;
    this.#busy.set(operation, process);
    return process;
  }

  end(operation: Operation): number {
    const process = this.#busy.get(operation)!;
    this.#busy.delete(operation);
    const idle = this.#idle.get(operation.client) ?? [];
    if (operation.outcome !== 'unknown') idle.push(process);
    this.#idle.set(operation.client, idle);
    return process;
  }
}

const isRegister = (operation: Operation): operation is Operation<'action'> =>
  operation.type === 'action' && operation.model === 'register';

function registerForm(action: Operation<'action'>, isEnd: boolean, hasKeys: boolean): object {
  const { name, key, input = null, output = null, outcome } = action;
  const value = name === 'read' ? (isEnd ? output : null) : input;
  const isMismatch = isEnd && outcome === 'ok' && name === 'cas' && output === false;
  const verdict = isMismatch && { type: keyword('fail'), 'mismatch?': true };
  return { f: keyword(name), value: hasKeys ? [key, value] : value, ...verdict };
}

function queueForm(operation: Operation, isEnd: boolean): object | undefined {
  const f = keyword(operation.type);
  if (operation.type === 'crash') return { f };
  if (operation.type === 'assign') {
    return { f, value: operation.logs, 'seek-to-beginning?': operation.seeks };
  }
  if (operation.type === 'subscribe') {
    return { f, value: operation.logs, 'keeps-place?': operation.keepsPlace };
  }
  if (!('steps' in operation)) return undefined;
  // With no completion, the invocation is the only place for what it did get.
  const tellsAll = isEnd || operation.completed === undefined;
  const keys = tellsAll ? operation.rebalanced : undefined;
  const value = operation.steps.map((step) => stepForm(step, tellsAll));
  return { f, value, 'rebalance-log': keys && (keys.length > 0 ? [{ keys }] : []) };
}

function stepForm(step: QueueStep, hasResult: boolean): unknown[] {
  const type = keyword(step.type);
  if (step.type === 'send')
    return [type, step.log, hasResult ? [step.offset, step.value] : step.value];
  return hasResult && step.records ? [type, mapOf(Object.entries(step.records))] : [type];
}

const ATTEMPT = [
  'type',
  'client',
  'invoked',
  'completed',
  'invokedMs',
  'completedMs',
  'outcome',
  'code',
  'message',
];

function ownForm(operation: Operation, isEnd: boolean, events: readonly Event[]): object {
  const isResultLater = !isEnd && operation.completed !== undefined;
  const fields = Object.entries(operation).filter(
    ([name]) => !ATTEMPT.includes(name) && !(isResultLater && name === 'records'),
  );
  // Events are numbered afresh when they are read.
  const asked =
    'asked' in operation ? countWhile(events, ({ at }) => at < operation.asked) : undefined;
  return { f: keyword(`${OWN}${operation.type}`), value: { ...Object.fromEntries(fields), asked } };
}
