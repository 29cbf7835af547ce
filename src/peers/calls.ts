import type { wire } from '#generated/internal';
import { failure, isErrorCode, success, type Failure, type Reply } from '../model/errors.ts';
import type { Channel } from './channel.ts';

export interface Answered {
  readonly answer: wire.Answer;
  /** Holds the batches that the answer names. */
  readonly envelope: wire.Envelope;
}

/** The calls that this node has made over one channel, and that wait for an answer. */
export class Calls {
  readonly #channel: Channel;
  readonly #pending = new Map<number, { deadlineMs: number; reply: Reply<Answered> }>();
  #lastId = 0;

  constructor(channel: Channel) {
    this.#channel = channel;
  }

  make(call: wire.Call.$Properties, deadlineMs: number, reply: Reply<Answered>): void {
    call.id = ++this.#lastId;
    this.#pending.set(call.id, { deadlineMs, reply });
    this.#channel.post('calls', call);
  }

  receive(envelope: wire.Envelope): void {
    for (const answer of envelope.answers) {
      const pending = this.#pending.get(answer.id);
      this.#pending.delete(answer.id);
      pending?.reply(
        answer.failure ? decodeFailure(answer.failure) : success({ answer, envelope }),
      );
    }
  }

  expire(nowMs: number): void {
    this.#fail(nowMs, 'TIMED_OUT', 'did not answer in time');
  }

  abandon(): void {
    this.#fail(Infinity, 'UNAVAILABLE', 'was lost before it answered');
  }

  #fail(nowMs: number, code: 'TIMED_OUT' | 'UNAVAILABLE', what: string): void {
    for (const [id, { deadlineMs, reply }] of Array.from(this.#pending)) {
      if (deadlineMs > nowMs || !this.#pending.delete(id)) continue;
      reply(failure(code, `Node ${this.#channel.nodeId} ${what}.`, 'unknown'));
    }
  }
}

export function encodeFailure({ code, message, outcome }: Failure): wire.Failure.$Properties {
  return { code, message, surelyFailed: outcome === 'failed' };
}

export function decodeFailure({ code, message, surelyFailed }: wire.Failure): Failure {
  return failure(
    isErrorCode(code) ? code : 'INTERNAL',
    message,
    surelyFailed ? 'failed' : 'unknown',
  );
}
