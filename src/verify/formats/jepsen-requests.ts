/** Turns the `:f` and `:value` of Jepsen's operations into our requests. */
import type { Json, JsonObject } from '../history.ts';
import { textOf } from './edn.ts';
import { isList, isMap, isPair, quoted, refuse } from './malformed.ts';

export interface Call {
  readonly f: string;
  readonly invocation: JsonObject;
  readonly line: number;
  completion?: JsonObject;
  completionLine?: number;
}

/** The prefix of the operations that Jepsen has no form for. Their values are our requests. */
export const OWN = 'keelson/';

export const QUEUE_CALLS = ['send', 'poll', 'txn', 'assign', 'subscribe', 'crash'];

/** The first call that can tell: a read with a value to ask, or a cas with a pair in its pair. */
export function hasIndependentKeys(calls: readonly Call[]): boolean {
  const telling = calls.find(({ f }) => f === 'read' || f === 'cas');
  const value = telling?.invocation.value;
  return isPair(value) && (telling?.f === 'read' ? value[1] === null : isPair(value[1]));
}

export function toAction(call: Call, model: string, hasKeys: boolean): object {
  const { f: name, invocation, completion, line, completionLine = line } = call;
  const split = (value: Json = null, at: number): readonly [string, Json] => {
    if (!hasKeys) return ['', value];
    if (isPair(value)) return [textOf(value[0]), value[1]];
    return refuse(at, `This history has independent keys, but ${quoted(value)} is no [key value].`);
  };
  const [key, input] = split(invocation.value, line);
  const isOk = completion?.type === 'ok';
  const [answeredKey, output] = isOk ? split(completion.value, completionLine) : [key];
  if (answeredKey !== key) refuse(completionLine, `Line ${line} invoked this on another key.`);
  const action = { type: 'action', model, key, name };
  if (model !== 'register') return { ...action, input, output };
  if (name === 'read') {
    const isKeyed = !hasKeys && isPair(input) && input[1] === null;
    if (isKeyed)
      refuse(line, 'This read has an independent key, but the operations before it have none.');
    return { ...action, output };
  }
  // Jepsen's :fail says only that nothing happened. Ours can also say why.
  const isMismatch = completion?.type === 'fail' && completion['mismatch?'] === true;
  return { ...action, input, ...(isMismatch && { outcome: 'ok', output: false }) };
}

export function toQueueRequest(call: Call): object {
  const { f: type, invocation, completion = invocation, line, completionLine = line } = call;
  if (type === 'crash') return { type };
  if (!QUEUE_CALLS.includes(type)) {
    refuse(line, `Jepsen’s Kafka workload has ${QUEUE_CALLS.join(', ')}, but no ${quoted(type)}.`);
  }
  const isAnswered = isList(completion.value);
  const [value, at] = isAnswered ? [completion.value, completionLine] : [invocation.value, line];
  if (!isList(value)) refuse(at, `The value of a ${type} must be a vector, not ${quoted(value)}.`);
  if (type === 'assign') {
    return { type, logs: value.map(textOf), seeks: invocation['seek-to-beginning?'] };
  }
  if (type === 'subscribe') {
    return { type, logs: value.map(textOf), keepsPlace: invocation['keeps-place?'] };
  }
  // Jepsen's clients note every rebalance. In our own exports, no log means that nobody could tell.
  const events =
    completion['rebalance-log'] ?? (invocation[`${OWN}client`] === undefined ? [] : undefined);
  const rebalanced = isList(events) ? events.flatMap(keysOf).map(textOf) : undefined;
  return { type, steps: value.map((step) => toStep(step, at)), rebalanced };
}

const keysOf = (event: Json) => (isMap(event) && isList(event.keys) ? event.keys : []);

function toStep(step: Json, line: number): object {
  const [type, subject = null, sent] = isList(step) ? step : [];
  if (type === 'send' && sent !== undefined) {
    const [offset, value] = isPair(sent) ? sent : [null, sent];
    return { type, log: textOf(subject), value: textOf(value), offset };
  }
  if (type === 'poll' && subject === null) return { type };
  if (type !== 'poll' || !isMap(subject)) {
    refuse(line, `A step must be [:send key value] or [:poll {…}], not ${quoted(step)}.`);
  }
  const toRecord = (record: Json) => {
    if (!isList(record) || record.length < 2) {
      refuse(line, `A polled record must be [offset value], not ${quoted(record)}.`);
    }
    return record.with(1, textOf(record[1]!));
  };
  const polled = Object.entries(subject).map(([log, own]) => [
    log,
    isList(own) ? own.map(toRecord) : own,
  ]);
  return { type, records: Object.fromEntries(polled) };
}
