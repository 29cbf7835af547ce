import { success, type Failure, type Reply, type Result } from '../model/errors.ts';
import type { Settle } from '../replication/wait-queue.ts';

/** What a command comes to: one batch of records, perhaps empty, and its answer. */
export interface Ruling<Record, Answer> {
  readonly records: readonly Record[];
  readonly answer: Answer;
}

/** A log for as long as this node leads it. */
export interface LedLog {
  readonly endOffset: number;
  /** Why a write would not commit now, if so: too few replicas, a full disk or a handover. */
  readonly refusal: Failure | undefined;
  /** The batch is replayed before this returns. */
  append(batch: Buffer): void;
  whenCommitted(offset: number, deadlineMs: number, settle: Settle): void;
  /** All that is appended so far has committed, and no later epoch had begun at this call. */
  whenCertain(deadlineMs: number, settle: Settle): void;
}

/**
 * Runs a coordinator on the log that it leads. Its state is ahead of what has committed, so that
 * commands can follow each other without waiting; no answer leaves until all that it rests on has
 * committed; and the state is dropped with the leadership.
 */
export class CoordinatorRuntime<Record> {
  readonly #log: LedLog;
  readonly #encode: (records: readonly Record[]) => Buffer;

  constructor(log: LedLog, encode: (records: readonly Record[]) => Buffer) {
    this.#log = log;
    this.#encode = encode;
  }

  /** For a decision that nobody waits on. It is appended even if it cannot commit for now. */
  write(records: readonly Record[]): void {
    if (records.length > 0) this.#log.append(this.#encode(records));
  }

  run<Answer>(
    ruling: Result<Ruling<Record, Answer>>,
    deadlineMs: number,
    reply: Reply<Answer>,
  ): void {
    const log = this.#log;
    const result = ruling.ok ? success(ruling.value.answer) : ruling;
    if (!ruling.ok || ruling.value.records.length === 0) {
      return log.whenCertain(deadlineMs, (why) => reply(why ?? result));
    }
    const { refusal } = log;
    if (refusal) return reply(refusal);
    this.write(ruling.value.records);
    log.whenCommitted(log.endOffset, deadlineMs, (why) =>
      reply(why ? { ...why, outcome: 'unknown' } : result),
    );
  }
}
