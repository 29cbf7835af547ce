import { success, type Reply, type Result } from '../model/errors.ts';
import type { Leadership } from '../replication/leadership.ts';

/** What a command comes to: one batch of records, perhaps empty, and its answer. */
export interface Ruling<Record, Answer> {
  readonly records: readonly Record[];
  readonly answer: Answer;
}

export interface StateMachine<Record> {
  encode(records: readonly Record[]): Buffer;
  /** The only way in which a coordinator's state changes. */
  replay(batch: Buffer): void;
}

/**
 * Runs a coordinator on the log that it leads. Its state is ahead of what has committed, so that
 * commands can follow each other without waiting; no answer leaves until all that it rests on has
 * committed; and the state is dropped with the leadership.
 */
export class CoordinatorRuntime<Record> {
  readonly #leadership: Leadership;
  readonly #machine: StateMachine<Record>;

  constructor(leadership: Leadership, machine: StateMachine<Record>) {
    this.#leadership = leadership;
    this.#machine = machine;
  }

  /** For a decision that nobody waits on. */
  write(records: readonly Record[]): void {
    if (records.length === 0) return;
    const batch = this.#machine.encode(records);
    this.#leadership.append(batch);
    this.#machine.replay(batch);
  }

  run<Answer>(
    ruling: Result<Ruling<Record, Answer>>,
    deadlineMs: number,
    reply: Reply<Answer>,
  ): void {
    const leadership = this.#leadership;
    const result = ruling.ok ? success(ruling.value.answer) : ruling;
    if (!ruling.ok || ruling.value.records.length === 0) {
      return leadership.whenCertain(deadlineMs, (why) => reply(why ?? result));
    }
    this.write(ruling.value.records);
    leadership.whenCommitted(leadership.log.endOffset, deadlineMs, (why) =>
      reply(why ? { ...why, outcome: 'unknown' } : result),
    );
  }
}
