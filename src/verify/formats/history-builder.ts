import type { Models } from '../checkers/model.ts';
import { modelNamed } from '../checkers/objects.ts';
import type { Operation } from '../history.ts';
import type { FaultSpan, RunResult } from '../report/run-result.ts';
import { quoted, refuse } from './malformed.ts';
import { flawOf } from './shapes.ts';

export type Recording = Pick<RunResult, 'history' | 'faults'>;

/** Gathers what a file holds, and refuses whatever would mislead the checkers. */
export class HistoryBuilder {
  readonly #history: Operation[] = [];
  readonly #faults: FaultSpan[] = [];
  /** By log and value, the line that writes it. */
  readonly #written = new Map<string, Map<string, number>>();
  readonly #models: Models | undefined;

  constructor(models: Models | undefined) {
    this.#models = models;
  }

  add(value: unknown, line: number): void {
    const flaw = flawOf(value);
    if (flaw) refuse(line, flaw);
    const entry = value as Operation | ({ type: 'fault' } & FaultSpan);
    if (entry.type === 'fault') {
      const { type: _type, ...fault } = entry;
      this.#faults.push(fault);
      return;
    }
    const objection = timingObjection(entry) ?? resultObjection(entry) ?? this.#objection(entry);
    if (objection) refuse(line, objection);
    if (entry.type === 'append') for (const one of entry.values) this.#write(entry.log, one, line);
    for (const step of 'steps' in entry ? entry.steps : []) {
      if (step.type === 'send') this.#write(step.log, step.value, line);
    }
    const { invoked, completed, invokedMs } = entry as Partial<Operation>;
    if (invokedMs === undefined)
      Object.assign(entry, { invokedMs: invoked, completedMs: completed });
    this.#history.push(entry);
  }

  finish(): Recording {
    const history = this.#history.sort((left, right) => left.invoked - right.invoked);
    return { history, faults: this.#faults };
  }

  #objection(operation: Operation): string | undefined {
    if (operation.type !== 'action') return undefined;
    const model = modelNamed(operation.model, this.#models);
    if (model) return model.objection?.(operation);
    return `The model ${quoted(operation.model)} is not built in, so its module must be given.`;
  }

  #write(log: string, value: string, line: number): void {
    const lines = this.#written.get(log) ?? new Map<string, number>();
    const earlier = lines.get(value);
    if (earlier !== undefined) {
      const again = `${quoted(value)} is written to ${quoted(log)} again, after line ${earlier}`;
      refuse(line, `${again}. The values of a log must be unique.`);
    }
    this.#written.set(log, lines.set(value, line));
  }
}

function timingObjection({ invoked, completed, outcome }: Operation): string | undefined {
  if (completed !== undefined) {
    return completed < invoked ? 'It is completed before it is invoked.' : undefined;
  }
  return outcome === 'unknown' ? undefined : `Its outcome is ${outcome}, so it needs "completed".`;
}

/** A result that is left out would be taken for an empty log. */
function resultObjection(operation: Operation): string | undefined {
  const needs = (field: string) => `${operation.type} is ok, so it needs "${field}".`;
  if (operation.outcome !== 'ok') return undefined;
  if (operation.type === 'final-read' && !operation.records) return needs('records');
  if (operation.type === 'end-offset' && operation.offset === undefined) return needs('offset');
  return undefined;
}
