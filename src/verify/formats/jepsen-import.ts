import type { Json, JsonObject } from '../history.ts';
import { textOf } from './edn.ts';
import type { HistoryBuilder } from './history-builder.ts';
import { faultsOf, type NemesisEntry } from './jepsen-nemesis.ts';
import {
  hasIndependentKeys,
  OWN,
  QUEUE_CALLS,
  toAction,
  toQueueRequest,
  type Call,
} from './jepsen-requests.ts';
import { isMap, quoted, refuse } from './malformed.ts';

export interface JepsenOptions {
  /** Whether it is of the Kafka workload. The default is to look, unless there is a `model`. */
  readonly isKafka?: boolean | undefined;
  /** The model of its operations otherwise. The default is `register`. */
  readonly model?: string | undefined;
  /** Whether values are `[key value]`. The default is to look, for a register, and else no. */
  readonly hasKeys?: boolean | undefined;
}

const OUTCOMES = new Map<unknown, string>([
  ['ok', 'ok'],
  ['fail', 'failed'],
  ['info', 'unknown'],
]);

export const isJepsenEvent = (value: Json): boolean =>
  isMap(value) && (value.type === 'invoke' || OUTCOMES.has(value.type));

interface TimedCall extends Call {
  readonly attempt: Record<string, Json | undefined>;
}

/** Pairs the events of a Jepsen history, whose order in the file is their order in time. */
export class JepsenImport {
  readonly #calls: TimedCall[] = [];
  readonly #open = new Map<string, TimedCall>();
  readonly #nemesis: NemesisEntry[] = [];
  #events = 0;

  add(event: Json, line: number): void {
    if (!isMap(event)) refuse(line, `An operation must be a map, but this is ${quoted(event)}.`);
    const { type, process = null, f, time, value = null } = event;
    if (!isJepsenEvent(event)) {
      refuse(line, `:type must be :invoke, :ok, :fail or :info, but is ${quoted(type)}.`);
    }
    if (process === null) refuse(line, 'An operation needs a :process.');
    const nanoseconds = Number(time ?? NaN);
    const atMs = Number.isFinite(nanoseconds) ? nanoseconds / 1e6 : this.#events;
    if (process === 'nemesis') {
      this.#nemesis.push({ f: textOf(f ?? null), value, atMs, id: event[`${OWN}fault`] });
    } else if (typeof f !== 'string') refuse(line, `:f must be a keyword, but is ${quoted(f)}.`);
    else if (type === 'invoke') this.#invoke(textOf(process), { f, invocation: event, line }, atMs);
    else this.#complete(textOf(process), event, line, atMs);
  }

  finish(builder: HistoryBuilder, options: JepsenOptions): void {
    const calls = this.#calls.filter(({ f }) => f !== 'debug-topic-partitions');
    const foreign = calls.filter(({ f }) => !f.startsWith(OWN));
    const { isKafka = !options.model && QUEUE_CALLS.includes(foreign[0]?.f ?? '') } = options;
    const { model = 'register' } = options;
    const { hasKeys = model === 'register' && hasIndependentKeys(foreign) } = options;
    const requestOf = (call: Call) => {
      if (!call.f.startsWith(OWN)) {
        return isKafka ? toQueueRequest(call) : toAction(call, model, hasKeys);
      }
      const { value } = call.completion ?? call.invocation;
      return { ...(isMap(value) ? value : {}), type: call.f.slice(OWN.length) };
    };
    for (const call of calls) builder.add(Object.assign(call.attempt, requestOf(call)), call.line);
    for (const fault of faultsOf(this.#nemesis)) builder.add({ type: 'fault', ...fault }, 0);
  }

  #invoke(process: string, call: Call, invokedMs: number): void {
    const open = this.#open.get(process);
    if (open)
      refuse(call.line, `Process ${process} has yet to complete the call of line ${open.line}.`);
    const client = call.invocation[`${OWN}client`] ?? process;
    const attempt = {
      client: textOf(client),
      invoked: this.#events++,
      invokedMs,
      outcome: 'unknown',
    };
    this.#calls.push(Object.assign(call, { attempt }));
    this.#open.set(process, this.#calls.at(-1)!);
  }

  #complete(process: string, completion: JsonObject, line: number, completedMs: number): void {
    const call = this.#open.get(process);
    if (!call) refuse(line, `Process ${process} completes a call that it has not invoked.`);
    if (call.f !== completion.f) {
      refuse(line, `Process ${process} invoked ${quoted(call.f)} on line ${call.line}, not this.`);
    }
    this.#open.delete(process);
    Object.assign(call, { completion, completionLine: line });
    const { type, error = null } = completion;
    Object.assign(call.attempt, {
      completed: this.#events++,
      completedMs,
      outcome: OUTCOMES.get(type),
      code: completion[`${OWN}code`],
      message: error === null ? undefined : textOf(error),
    });
  }
}
