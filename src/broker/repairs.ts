import { wire } from '#generated/internal';
import { standingOf } from '../actors/replica/doubt.ts';
import { endOffsetOf } from '../model/batch-header.ts';
import { failure, KeelsonError, success, type Reply, type Result } from '../model/errors.ts';
import type { LogName, OffsetRange } from '../model/log.ts';
import type { Clock, Logger } from '../platform/ports.ts';
import {
  describeDamage,
  fillerFor,
  fittingBatches,
  isDamage,
  overlapping,
} from '../replication/mending.ts';
import type { Standing } from '../replication/succession.ts';
import type { NodeCalls } from './node-calls.ts';
import type { Replica, Replicas } from './replicas.ts';

interface Options {
  readonly member: { readonly id: number };
  readonly clock: Clock;
  readonly logger: Logger;
  readonly calls: NodeCalls;
  readonly replicas: () => Pick<Replicas, 'get'>;
  readonly fail: (error: unknown) => void;
}

interface Answer extends Standing {
  readonly batches: readonly Buffer[];
  readonly resumeOffset: number;
}

/** A damaged replica's place in the queue. */
interface Case {
  dueAtMs: number;
  delayMs: number;
  /** The offsets that were last reported as beyond repair. */
  reported: string;
}

const SERVICE = 'repair';
const CALL_TIMEOUT_MS = 5000;
const PIECE_BYTES = 1024 * 1024;
const FIRST_DELAY_MS = 50;
const MAX_DELAY_MS = 2000;

/** Fills the damaged ranges of this node's logs from other replicas, one at a time, and serves theirs. */
export class Repairs {
  readonly #options: Options;
  readonly #cases = new Map<Replica, Case>();
  readonly #lastMended = new WeakMap<Replica, readonly OffsetRange[]>();
  #isWorking = false;
  #isClosed = false;

  constructor(options: Options) {
    this.#options = options;
    options.calls.serve(SERVICE, (payload, _, reply) => {
      this.#answer(wire.RepairRequest.decode(payload)).then(reply, (error) => this.#fail(error));
    });
  }

  /** Its log has damage, or more than before. */
  want(replica: Replica): void {
    const { label, log } = replica.partition;
    const offsets = describeDamage(log.damage);
    this.#options.logger.warn('repair.needed', { partition: label, offsets });
    this.#cases.set(replica, { dueAtMs: 0, delayMs: FIRST_DELAY_MS, reported: '' });
    this.#options.clock.defer(() => this.tick());
  }

  /** Whether several attempts have found no copy of its damaged offsets. */
  hasGivenUp(replica: Replica): boolean {
    return !!this.#cases.get(replica)?.reported;
  }

  forget(replica: Replica): void {
    this.#cases.delete(replica);
  }

  tick(): void {
    if (this.#isWorking || this.#cases.size === 0) return;
    this.#isWorking = true;
    this.#work().then(
      () => (this.#isWorking = false),
      (error) => this.#fail(error),
    );
  }

  close(): void {
    this.#isClosed = true;
    this.#cases.clear();
  }

  ask(nodeId: number, name: LogName, reply: Reply<Answer>, offset?: number): void {
    const { calls, clock } = this.#options;
    const { topicId, partition } = name;
    const request = wire.RepairRequest.encode({ topicId, partition, offset: offset ?? null });
    const deadlineMs = clock.monotonicMs() + CALL_TIMEOUT_MS;
    calls.call(nodeId, SERVICE, request.finish() as Buffer, deadlineMs, (result) =>
      reply(result.ok ? success(decodeAnswer(nodeId, result.value)) : result),
    );
  }

  async #answer({ topicId, partition, offset }: wire.RepairRequest): Promise<Result<Buffer>> {
    const replica = this.#options.replicas().get(topicId, partition);
    if (!replica)
      return failure('UNAVAILABLE', `Node ${this.#options.member.id} has no such replica.`);
    const { log } = replica.partition;
    let batches: Buffer[] = [];
    if (offset !== null && offset >= log.startOffset && offset < log.endOffset) {
      try {
        batches = await log.read(offset, log.endOffset, PIECE_BYTES);
      } catch (error) {
        if (!isDamage(error)) throw error;
      }
    }
    const { committed, epochs, formerIsr, ...standing } = standingOf(
      replica.actor.getSnapshot().context,
    );
    const { epoch: committedEpoch, endOffset: committedOffset } = committed;
    const [hole] =
      offset === null
        ? []
        : overlapping(log.damage, [{ baseOffset: offset, endOffset: offset + 1 }]);
    const copy = { batches, resumeOffset: hole?.endOffset ?? log.startOffset };
    const lists = { epochs: [...epochs], formerIsr: [...formerIsr] };
    const answer = { ...standing, ...copy, ...lists, committedEpoch, committedOffset };
    return success(wire.RepairAnswer.encode(answer).finish() as Buffer);
  }

  async #work(): Promise<void> {
    const { clock, logger } = this.#options;
    for (const [replica, held] of this.#cases) {
      if (held.dueAtMs > clock.monotonicMs()) continue;
      const { label, log } = replica.partition;
      const standings = new Map<number, Standing>();
      const tried = log.damage.slice();
      for (const range of tried) await this.#mend(replica, range, standings);
      if (!this.#cases.has(replica)) continue;
      // Damage that returns after a patch points to a disk that keeps nothing.
      const recurring = overlapping(tried, this.#lastMended.get(replica) ?? []);
      const unmended = [...recurring, ...overlapping(log.damage, tried)];
      if (log.damage.length === 0) this.#lastMended.set(replica, tried);
      replica.actor.send({ type: 'repairTried', standings: [...standings.values()], unmended });

      const offsets = describeDamage(log.damage);
      held.delayMs = Math.min(MAX_DELAY_MS, 2 * held.delayMs);
      held.dueAtMs = clock.monotonicMs() + held.delayMs;
      if (!offsets) this.#cases.delete(replica);
      else if (held.delayMs === MAX_DELAY_MS && offsets !== held.reported) {
        held.reported = offsets;
        logger.error('repair.no-good-copy', {
          partition: label,
          offsets,
          asked: [...standings.keys()],
        });
      }
    }
  }

  async #mend(replica: Replica, range: OffsetRange, standings: Map<number, Standing>) {
    const { partition } = replica;
    const pieces = this.#fetch(replica, range, standings);
    // A patch copies a whole segment, so none begins until there is something to put in.
    const first = await pieces.next();
    const isCurrent = ({ baseOffset, endOffset }: OffsetRange) =>
      baseOffset === range.baseOffset && endOffset === range.endOffset;
    if (first.done || !partition.log.damage.some(isCurrent)) return;
    async function* all(batches: Buffer[]) {
      yield batches;
      yield* pieces;
    }
    // Before as well as after, since a pass of the cleaner may end in between.
    partition.onPatched();
    try {
      if (!(await partition.log.patch(range, all(first.value)))) return;
    } catch (error) {
      // There may be no room for the copy yet.
      if (error instanceof KeelsonError && error.retriable) return;
      throw error;
    }
    partition.onPatched();
    const offsets = describeDamage([range]);
    this.#options.logger.info('repair.patched', { partition: partition.label, offsets });
  }

  /** Each piece of the range, from the first replica that has it. What none has is left out. */
  async *#fetch(
    replica: Replica,
    { baseOffset, endOffset }: OffsetRange,
    standings: Map<number, Standing>,
  ): AsyncGenerator<Buffer[], void> {
    const { partition } = replica;
    const { log } = partition;
    while (baseOffset < endOffset && this.#cases.has(replica)) {
      let batches: Buffer[] = [];
      let resumeOffset = endOffset;
      for (const nodeId of new Set([...replica.state.isr, ...replica.state.replicas])) {
        if (nodeId === this.#options.member.id || batches.length > 0) continue;
        const result = await new Promise<Result<Answer>>((reply) =>
          this.ask(nodeId, log.name, reply, baseOffset),
        );
        if (!result.ok) continue;
        const answer = result.value;
        standings.set(nodeId, answer);
        batches = fittingBatches(log, { baseOffset, endOffset }, answer.batches);
        if (answer.resumeOffset > baseOffset)
          resumeOffset = Math.min(resumeOffset, answer.resumeOffset);
      }
      // What has been deleted needs no copy, but followers and replays must be able to pass it.
      if (batches.length === 0 && resumeOffset <= partition.startOffset) {
        const isLastResort =
          partition.needsReplay && standings.size + 1 === replica.state.replicas.length;
        if (isLastResort) batches = [fillerFor(log, { baseOffset, endOffset: resumeOffset })];
        else if (resumeOffset <= partition.storedOffset && resumeOffset > log.startOffset)
          return log.trim(resumeOffset);
      }
      const missing = { baseOffset, endOffset: resumeOffset };
      const [abandoned] = overlapping(replica.state.recovery?.abandoned ?? [], [missing]);
      if (batches.length === 0 && abandoned) {
        const isInside = abandoned.baseOffset <= baseOffset;
        resumeOffset = isInside
          ? Math.min(resumeOffset, abandoned.endOffset)
          : abandoned.baseOffset;
        if (isInside) batches = [fillerFor(log, { baseOffset, endOffset: resumeOffset })];
      }
      baseOffset = batches.length > 0 ? endOffsetOf(batches.at(-1)!) : resumeOffset;
      if (batches.length > 0) yield batches;
    }
  }

  /** Storage that is closing refuses the work that is under way. */
  #fail(error: unknown): void {
    if (!this.#isClosed) this.#options.fail(error);
  }
}

function decodeAnswer(nodeId: number, bytes: Buffer): Answer {
  const answer = wire.RepairAnswer.decode(bytes);
  const committed = { epoch: answer.committedEpoch, endOffset: answer.committedOffset };
  return Object.assign(answer, { nodeId, committed, batches: answer.batches as Buffer[] });
}
