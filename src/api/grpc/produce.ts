import type { keelson } from '#generated/api';
import type { TopicState } from '../../model/cluster.ts';
import type { Failure, Result } from '../../model/errors.ts';
import type { Appended } from '../../model/operations.ts';
import { errorToWire, wire, type Sent } from './contract.ts';
import {
  checkRequest,
  RecordRouter,
  type CheckedRequest,
  type PlannedBatch,
  type ProduceRequest,
} from './produce-request.ts';
import {
  countdown,
  knownTopic,
  resolveTopic,
  waitWithin,
  type ServiceContext,
} from './requests.ts';

export type ProduceResponse = Sent<'Produce', 'response'>;

/** Hears of one request: `refused`, or else `answered`; and then `settled`. */
export interface ProduceListener {
  /** Nothing was appended. */
  refused(refusal: Failure): void;
  /** `total` is set if nothing was acknowledged. */
  answered(response: ProduceResponse, total: Failure | undefined): void;
  /** The broker is done with it. With `ACKS_NONE` that is later than the answer. */
  settled(): void;
}

/** In UTF-16 units, of up to three bytes each. With every other field, that stays under 4 MiB. */
const MESSAGE_BUDGET = 256 * 1024;

/** Runs produce requests, unary or streamed. */
export class ProduceRunner {
  readonly #router = new RecordRouter();
  /** Until a lookup has succeeded, the node's view may be as old as its last run. */
  #trustsView = false;

  /**
   * The appends are made before this returns, unless the topic has to be looked up. Then it returns
   * a promise, which a later request must wait for if it is not to overtake this one.
   */
  run(
    context: ServiceContext,
    request: ProduceRequest,
    callTimeoutMs: number,
    listener: ProduceListener,
  ): Promise<void> | undefined {
    const checked = checkRequest(request);
    if (!checked.ok) return refuse(listener, checked);
    const { operations, clock } = context;
    const timeoutMs = waitWithin(callTimeoutMs, request.timeoutMs);
    const topic = this.#trustsView && knownTopic(operations, checked.value);
    if (topic) return this.#append(context, checked.value, topic, timeoutMs, listener);

    const leftMs = countdown(clock, timeoutMs);
    return resolveTopic(operations, checked.value, leftMs).then((found) => {
      if (!found.ok) return refuse(listener, found);
      this.#trustsView = true;
      return this.#append(context, checked.value, found.value, leftMs(), listener);
    });
  }

  #append(
    context: ServiceContext,
    checked: CheckedRequest,
    topic: TopicState,
    timeoutMs: number,
    listener: ProduceListener,
  ): undefined {
    const { operations, clock } = context;
    const { request } = checked;
    let batches: readonly PlannedBatch[] = request.batches;
    if (batches.length === 0) {
      const planned = this.#router.plan(checked, topic, clock.now());
      if (!planned.ok) return refuse(listener, planned);
      batches = planned.value;
    }

    const nodeId = operations.settings['node.id'];
    const forwarded = batches.some((each) => topic.partitions[each.partition]!.leader !== nodeId);
    const results = new Results(request.records.length || batches.length, forwarded);
    const unacknowledged = request.acks === wire.Acks.ACKS_NONE;
    const acks = unacknowledged || request.acks === wire.Acks.ACKS_LEADER ? 'leader' : 'all';
    const sparseSequence = checked.handle !== undefined;
    let pending = batches.length;
    let unanswered = batches.length;

    batches.forEach((batch, index) => {
      let reported = false;
      const report = (result?: Result<Appended>) => {
        if (reported) return;
        reported = true;
        results.set(batch, index, result);
        if (--unanswered === 0) listener.answered(results.response, results.totalFailure);
      };
      operations.append(
        {
          topicId: topic.id,
          partition: batch.partition,
          timeoutMs,
          forward: true,
          batch: batch.data as Buffer,
          acks,
          expectedOffset: batch.expectedOffset ?? undefined,
          sparseSequence,
          isCopy: request.copies,
          transaction: checked.transaction,
        },
        (result) => {
          report(unacknowledged && result.ok ? undefined : result);
          if (--pending === 0) listener.settled();
        },
      );
      // Only a refusal that came at once, such as a wrong checksum, is still reported.
      if (unacknowledged) report();
    });
    return undefined;
  }
}

function refuse(listener: ProduceListener, refusal: Failure): undefined {
  listener.refused(refusal);
  listener.settled();
  return undefined;
}

class Results {
  readonly #results: keelson.v1.ProduceResult.$Properties[];
  readonly #forwarded: boolean;
  #failedCount = 0;
  #worst: Failure | undefined;
  #messageBudget = MESSAGE_BUDGET;

  constructor(count: number, forwarded: boolean) {
    this.#results = [];
    this.#results.length = count;
    this.#forwarded = forwarded;
  }

  get response(): ProduceResponse {
    return { results: this.#results, failedCount: this.#failedCount, forwarded: this.#forwarded };
  }

  get totalFailure(): Failure | undefined {
    return this.#failedCount === this.#results.length ? this.#worst : undefined;
  }

  /** With no result, the batch was only received. */
  set({ partition, places }: PlannedBatch, index: number, result?: Result<Appended>): void {
    if (!places) this.#results[index] = this.#resultOf(partition, 0, result);
    places?.forEach((place, delta) => {
      this.#results[place] = this.#resultOf(partition, delta, result);
    });
  }

  #resultOf(partition: number, delta: number, result: Result<Appended> | undefined) {
    if (!result) return { partition, received: true };
    if (result.ok) return { partition, offset: result.value.baseOffset + delta };
    this.#failedCount++;
    if (!this.#worst || result.outcome === 'unknown') this.#worst = result;
    const error = errorToWire(result);
    this.#messageBudget -= result.message.length;
    if (this.#messageBudget < 0) error.message = '';
    return { partition, error };
  }
}
