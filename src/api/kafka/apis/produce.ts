/**
 * Produce. Unlike Kafka:
 * - Every acknowledged batch is synced to disk, with `acks=1` too.
 * - A batch that may have been written fails with a timeout, never with `NOT_LEADER_OR_FOLLOWER`.
 * - A partition that a request names twice gets both batches; Kafka drops the first unannounced.
 */
import {
  BATCH_HEADER_BYTES,
  declaredBytesAt,
  producerEpochOf,
  producerIdOf,
} from '../../../model/batch-header.ts';
import {
  errorTable,
  failure,
  KeelsonError,
  type Failure,
  type Result,
} from '../../../model/errors.ts';
import type { Uuid } from '../../../model/ids.ts';
import type { Appended, Operations, TransactionClaim } from '../../../model/operations.ts';
import { compressionOf } from '../../../model/records.ts';
import { LeaderHints } from '../cluster-descriptions.ts';
import type { Draft } from '../codec/schema.ts';
import { appendError, kafkaError } from '../error-codes.ts';
import {
  DEFAULT_TIMEOUT_MS,
  throttleTime,
  timeoutFor,
  type Call,
  type Handler,
} from '../handler.ts';
import { Produce } from '../messages/data.ts';
import { topicFor } from '../rights.ts';

const ACKS_ALL = -1;
const ZSTD_SINCE = 7;
const ENROLS_SINCE = 12;
const TOPIC_IDS_SINCE = 13;
const NO_BATCH = Buffer.alloc(0);

type TopicResponse = Draft<typeof Produce.response>['responses'][number];
type PartitionResponse = TopicResponse['partitionResponses'][number];

export const produce: Handler<typeof Produce> = {
  api: Produce,
  overlaps: true,
  rate: 'producer_byte_rate',
  handle(call, { operations, speakFor, listener }) {
    const { transactionalId, topicData } = call.request;
    const transaction =
      transactionalId === null
        ? undefined
        : { transactionalId, enrols: call.version >= ENROLS_SINCE };
    if (transaction?.enrols === false) {
      const first = topicData[0]?.partitionData[0]?.records ?? NO_BATCH;
      if (first.length >= BATCH_HEADER_BYTES) {
        const producer = { producerId: producerIdOf(first), producerEpoch: producerEpochOf(first) };
        speakFor(operations, 'records', { ...transaction, ...producer });
      }
    }
    new Appends(call, operations, transaction, listener).start();
  },
};

/** What this protocol asks of the field. The batch in it is for `append` to judge. */
function checkRecordsField(records: Buffer, version: number): Failure | undefined {
  const size = records.length < BATCH_HEADER_BYTES ? Infinity : declaredBytesAt(records, 0);
  if (size > records.length || (size >= BATCH_HEADER_BYTES && size < records.length)) {
    return failure('INVALID_RECORD', 'Each partition takes exactly one whole batch, in format 2.');
  }
  if (version < ZSTD_SINCE && compressionOf(records) === 'zstd') {
    return failure('UNSUPPORTED_COMPRESSION', `zstd needs version ${ZSTD_SINCE} of Produce.`);
  }
  return undefined;
}

/** The appends of one request. The response is laid out first, and each append fills in its place. */
class Appends {
  readonly #call: Call<typeof Produce>;
  readonly #operations: Operations;
  readonly #listener: string;
  readonly #transaction: TransactionClaim | undefined;
  readonly #responses: TopicResponse[] = [];
  /** Counts `start` too, since an append may be answered before the next has been made. */
  #unfinished = 1;
  #firstErrorCode: number = kafkaError.NONE;
  #throttleTimeMs = 0;
  #hints: LeaderHints | undefined;

  constructor(
    call: Call<typeof Produce>,
    operations: Operations,
    transaction: TransactionClaim | undefined,
    listener: string,
  ) {
    this.#listener = listener;
    this.#transaction = transaction;
    this.#call = call;
    this.#operations = operations;
  }

  start(): void {
    const { request, version } = this.#call;
    const operations = this.#operations;
    const transactionalId = this.#transaction?.transactionalId;
    const refusal =
      transactionalId === undefined
        ? undefined
        : operations.access.check('Write', 'transactional-id', transactionalId);
    let bytes = 0;
    const byId = version >= TOPIC_IDS_SINCE;
    for (const { name, topicId, partitionData } of request.topicData) {
      const topic = refusal
        ? appendError(refusal, Produce, version)
        : topicFor(operations, 'Write', byId ? topicId : name, byId);
      const partitionResponses = partitionData.map(({ index, records }) => {
        const response: PartitionResponse = {
          index,
          errorCode: kafkaError.NONE,
          baseOffset: -1,
          logAppendTimeMs: -1,
          logStartOffset: -1,
          errorMessage: null,
          currentLeader: undefined,
        };
        bytes += records?.length ?? 0;
        if (typeof topic === 'number') this.#fail(response, topic);
        else if (!topic.partitions[index]) this.#fail(response, errorTable.UNKNOWN_PARTITION.kafka);
        else this.#append(topic.id, records ?? NO_BATCH, response);
        return response;
      });
      this.#responses.push({ name, topicId, partitionResponses });
    }
    this.#throttleTimeMs = throttleTime(this.#call, operations, 'producer_byte_rate', bytes);
    this.#finishOne();
  }

  #append(topicId: Uuid, batch: Buffer, response: PartitionResponse): void {
    const { request, version } = this.#call;
    this.#unfinished++;
    const refusal = checkRecordsField(batch, version);
    if (refusal) return this.#settle(topicId, response, refusal);
    if (Math.abs(request.acks) > 1) {
      this.#fail(response, kafkaError.INVALID_REQUIRED_ACKS);
      return this.#finishOne();
    }
    // The request's timeout is for replication, so clients that do not wait for it send any value.
    const all = request.acks === ACKS_ALL;
    const timeoutMs = all ? timeoutFor(request.timeoutMs) : DEFAULT_TIMEOUT_MS;
    this.#operations.append(
      {
        topicId,
        partition: response.index,
        timeoutMs,
        forward: false,
        batch,
        acks: all ? 'all' : 'leader',
        transaction: this.#transaction,
      },
      (result) => this.#settle(topicId, response, result),
    );
  }

  #settle(topicId: Uuid, response: PartitionResponse, result: Result<Appended>): void {
    if (result.ok) {
      response.baseOffset = result.value.baseOffset;
      response.logAppendTimeMs = result.value.appendTimeMs ?? -1;
      response.logStartOffset = result.value.logStartOffset;
    } else {
      this.#fail(response, appendError(result, Produce, this.#call.version));
      response.errorMessage = result.message;
      if (response.errorCode === errorTable.NOT_LEADER.kafka) {
        this.#hints ??= new LeaderHints(this.#operations.cluster, this.#listener);
        response.currentLeader = this.#hints.currentLeader(topicId, response.index);
      }
    }
    this.#finishOne();
  }

  #fail(response: PartitionResponse, errorCode: number): void {
    response.errorCode = errorCode;
    this.#firstErrorCode ||= errorCode;
  }

  #finishOne(): void {
    if (--this.#unfinished > 0) return;
    if (this.#call.request.acks !== 0) {
      this.#call.respond({
        responses: this.#responses,
        nodeEndpoints: this.#hints?.nodeEndpoints,
        throttleTimeMs: this.#throttleTimeMs,
      });
    } else if (this.#firstErrorCode === kafkaError.NONE) {
      this.#call.omitResponse();
    } else {
      // A closed connection is the only sign that such a client can be given.
      const reason = `A write with acks=0 failed with Kafka error ${this.#firstErrorCode}.`;
      this.#call.hangUp(new KeelsonError('INVALID_REQUEST', reason));
    }
  }
}
