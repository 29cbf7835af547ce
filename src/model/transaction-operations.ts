/**
 * What the transaction coordinator offers. The gRPC and Kafka adapters see nothing else of it.
 *
 * Kafka's clients name a transaction by its `Producer`. Other callers name it by their `instance`
 * and a `sequence` of their own. Either way, records go through `Operations.append`, as
 * transactional batches of that producer with sequence numbers from 0 in each epoch.
 *
 * Inside a transaction, `expectedOffset` is compared with the end of the log when the batch is
 * appended, and not again at the commit. That end counts markers, and records that are open or
 * aborted: it is the `uncommitted` end.
 */
import type { Result } from './errors.ts';
import type { CommitOffsets, TopicPartition } from './group-operations.ts';
import type { PartitionRequest } from './operations.ts';

export interface TransactionOperations {
  /** Settles what the id's last producer left open, and fences that producer. */
  start(request: StartProducer): Promise<Result<StartedProducer>>;

  /** Kafka's first protocol. It opens a transaction if none is open, and enrols all or nothing. */
  enrol(request: Enrol): Promise<Result<void>>;
  /**
   * Returns the producer to go on as, once the decision is durable; the markers follow. A repeat
   * gets the same answer, and that of a commit does even after the producer has been fenced.
   */
  end(request: EndTransaction): Promise<Result<Producer>>;

  /**
   * Returns the producer to write as, with `enrols: true`. A repeat gets the same one. It aborts a
   * transaction with a lower sequence that is still open.
   */
  begin(request: NamedTransaction): Promise<Result<Producer>>;
  /**
   * Returns how the transaction ended, once all of its markers are committed. So an abort also asks
   * for an outcome: it says `committed` if it came too late, and otherwise makes sure that this
   * sequence never commits. A commit that comes too late fails, with the cause of the abort.
   */
  finish(request: FinishTransaction): Promise<Result<'committed' | 'aborted'>>;
  /**
   * A whole transaction. It returns once all of its markers are committed. Success and final errors
   * are stored, and are what a repeat gets. A retriable error settles nothing: repeat the call.
   */
  transact(request: Transact): Promise<Result<Transacted>>;

  /** An operator's abort. Says whether a transaction was open. The producer may begin another. */
  abort(request: TransactionRequest): Promise<Result<boolean>>;
  /**
   * The same for a transaction that is known only from `describeProducers`. It is aborted as a
   * whole, or in this partition alone if no coordinator knows of it. With none open at that epoch,
   * it fails with `INVALID_TRANSACTION_STATE` or `INVALID_PRODUCER_EPOCH`.
   */
  abortInPartition(
    request: PartitionRequest & { readonly producer: Producer },
  ): Promise<Result<void>>;

  /** Linearizable. Fails with `UNKNOWN_TRANSACTIONAL_ID`. */
  describe(request: TransactionRequest): Promise<Result<TransactionDescription>>;
  /** By id. With `forward`, the cluster's; without, those that this node coordinates. */
  list(request: ListTransactions): Promise<Result<readonly TransactionDescription[]>>;
  /** As the partition's leader knows them, by id. */
  describeProducers(request: PartitionRequest): Promise<Result<readonly ProducerDescription[]>>;
}

export interface ListTransactions extends Omit<TransactionRequest, 'transactionalId'> {
  /** Leaves out the ids whose last transaction is complete, which are most. */
  readonly onlyOpen?: boolean | undefined;
}

export interface TransactionRequest {
  readonly transactionalId: string;
  readonly timeoutMs: number;
  /**
   * If true, the call goes to whichever node coordinates the id, and waits out a failover. If
   * false, it is refused with `NOT_COORDINATOR` unless this node does.
   */
  readonly forward: boolean;
}

export interface Producer {
  readonly id: number;
  readonly epoch: number;
}

export interface StartProducer extends TransactionRequest {
  /** How long each of its transactions may stay open. */
  readonly transactionTimeoutMs: number;
  /** Given by a live producer that only wants a new epoch. A repeat gets the same new epoch. */
  readonly current?: Producer | undefined;
}

export interface StartedProducer {
  readonly producer: Producer;
  /** Above 0. It names this start of the id for good, whatever becomes of the producer's epoch. */
  readonly instance: number;
}

export interface ProducerRequest extends TransactionRequest {
  readonly producer: Producer;
}

export interface Enrol extends ProducerRequest {
  readonly partitions: readonly TopicPartition[];
  /** Also enrols the partition that holds this group's offsets. */
  readonly groupId?: string | undefined;
}

export interface EndTransaction extends ProducerRequest {
  readonly commit: boolean;
  /** Kafka's second protocol (KIP-890): each transaction has an epoch of its own. */
  readonly bumpsEpoch: boolean;
}

/**
 * The outcome of an instance's last transaction is kept until it begins another, or three more
 * instances have started, or the id expires. After that, a failure's outcome is `unknown`.
 */
export interface NamedTransaction extends TransactionRequest {
  readonly instance: number;
  /** From 0. It must rise from one transaction to the next, and may skip. */
  readonly sequence: number;
}

export interface FinishTransaction extends NamedTransaction {
  readonly commit: boolean;
}

export interface Transact extends NamedTransaction {
  /** Those for one partition are appended in order. */
  readonly writes: readonly TransactionWrite[];
  /** If any of these offsets is refused, the transaction aborts. */
  readonly consumed?: Pick<CommitOffsets, 'groupId' | 'member' | 'offsets'> | undefined;
}

export interface TransactionWrite extends TopicPartition {
  /** One batch. The coordinator gives it its producer and makes it transactional. */
  readonly batch: Buffer;
  readonly expectedOffset?: number | undefined;
}

export interface Transacted {
  /** Of each write, in the attempt that committed. Once it is fenced, none if there are over 64. */
  readonly baseOffsets: readonly number[];
}

/** Kafka's names. */
export type TransactionState =
  | 'Empty'
  | 'Ongoing'
  | 'PrepareCommit'
  | 'PrepareAbort'
  | 'CompleteCommit'
  | 'CompleteAbort';

export interface TransactionDescription {
  readonly transactionalId: string;
  readonly state: TransactionState;
  readonly producer: Producer;
  readonly transactionTimeoutMs: number;
  /** When its last transaction began, or -1. */
  readonly startedMs: number;
  /** Those of the transaction under way. */
  readonly partitions: readonly TopicPartition[];
}

export interface ProducerDescription extends Producer {
  /** Each of these is -1 if there is none. */
  readonly lastSequence: number;
  readonly lastTimestampMs: number;
  readonly coordinatorEpoch: number;
  /** The first offset of its open transaction, which `committed` readers cannot pass. */
  readonly transactionStartOffset: number;
}
