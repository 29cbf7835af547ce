import type { Received } from '../api/grpc/contract.ts';
import { KeelsonError } from '../model/errors.ts';
import { Commits } from './commits.ts';
import { ConsumeStream } from './consume-stream.ts';
import { BadRecordError, isLapse, OffsetGapError, type PartitionError } from './consumer-errors.ts';
import type { ConsumerOptions, ConsumerSettings } from './consumer-options.ts';
import { FetchedRecords } from './fetched-records.ts';
import { committedOffsets } from './group-admin.ts';
import { keyOf, nameOf, type HeldPartition } from './held-partition.ts';
import { Holdings } from './holdings.ts';
import { placeOrOffsetToWire } from './inputs.ts';
import type { Nodes } from './nodes.ts';

/** A member that cannot say goodbye in this time lapses by itself. */
const LEAVE_TIMEOUT_MS = 5000;

/** A consumer's life from joining to leaving: its rebalances, and the commits that it makes unasked. */
export class ConsumerSession<Key, Value> {
  readonly stream: ConsumeStream;
  readonly fetched: FetchedRecords<Key, Value>;
  readonly holdings: Holdings;
  readonly commits: Commits;
  readonly #nodes: Nodes;
  readonly #settings: ConsumerSettings;
  readonly #options: ConsumerOptions<Key, Value>;
  readonly #onNews: () => void;
  #isStarted = false;
  #absorbing: Promise<void> | undefined;
  #timer: unknown;
  /** What failed in the background, to be thrown by the next request for records, or by all. */
  #problem: { readonly error: unknown; readonly isFinal: boolean } | undefined;
  #isStopped = false;

  constructor(
    nodes: Nodes,
    settings: ConsumerSettings,
    options: ConsumerOptions<Key, Value>,
    onNews: () => void,
  ) {
    this.#nodes = nodes;
    this.#settings = settings;
    this.#options = options;
    this.#onNews = onNews;
    this.stream = new ConsumeStream(nodes, settings, onNews);
    this.fetched = new FetchedRecords(options.deserializers, (bytes) => this.stream.free(bytes));
    this.holdings = new Holdings(this.stream, this.fetched);
    this.commits = new Commits(nodes, settings, this.holdings);
  }

  /** Whether `catchUp` has something to do before more records are handed out. */
  get hasNews(): boolean {
    return this.stream.hasResponse || this.#problem !== undefined || this.#absorbing !== undefined;
  }

  /** Joins if need be, and acts on all that has arrived. Throws what listeners and commits threw. */
  async catchUp(): Promise<void> {
    if (!this.#isStarted) {
      this.#isStarted = true;
      this.#start().catch((error: unknown) => {
        this.#isStarted = false;
        this.#report(error);
      });
    }
    await (this.#absorbing ??= this.#absorb().finally(() => (this.#absorbing = undefined)));
    const problem = this.#problem;
    if (!problem) return;
    if (!problem.isFinal) this.#problem = undefined;
    throw problem.error;
  }

  /** From now on it hands out nothing. */
  halt(error: unknown): void {
    this.#problem = { error, isFinal: true };
  }

  throwIfHalted(): void {
    if (this.#problem?.isFinal) throw this.#problem.error;
  }

  /** Throws the error, unless the application has a listener that lets the consumer pass it. */
  async overcome(error: PartitionError): Promise<void> {
    const { onBadRecord, onOffsetGap } = this.#options;
    const held = this.holdings.get(error);
    const { generation } = held;
    if (error instanceof BadRecordError && onBadRecord) {
      await onBadRecord(error);
      if (held.generation === generation) held.handOut(error.offset, this.fetched.round++);
    } else if (error instanceof OffsetGapError && onOffsetGap) {
      await onOffsetGap(error);
      if (held.generation === generation) this.holdings.seek(held, error.startOffset);
    } else {
      // The node reads on by itself once the damage is repaired.
      if (error.retriable) this.fetched.dismissError();
      throw error;
    }
  }

  /** What there is to commit of the records that the application has finished with. */
  finished(partitions: readonly HeldPartition[]) {
    return this.commits.news(partitions, (held) => held.finishedOffset(this.fetched.round));
  }

  /** Commits what is finished, and gives the partitions to the others. */
  async leave(): Promise<void> {
    this.#nodes.ports.clock.clearTimeout(this.#timer);
    const { all } = this.holdings;
    const { onLost, onRevoked } = this.#options;
    try {
      await this.#tell(this.#settings.isMember && this.stream.hasLapsed ? onLost : onRevoked, all);
      await this.commits.idle;
      if (this.#settings.autoCommit) await this.commits.store(this.finished(all));
    } catch (error) {
      if (!(error instanceof KeelsonError && isLapse(error))) throw error;
    } finally {
      this.#isStopped = true;
      this.holdings.drop(all);
      if (this.#settings.isMember) await this.#sayGoodbye();
      this.stop();
    }
  }

  stop(): void {
    this.#isStopped = true;
    this.stream.stop();
    this.#nodes.ports.clock.clearTimeout(this.#timer);
  }

  async #sayGoodbye(): Promise<void> {
    const hasLeft = await this.stream.leave();
    const { cursor } = this.stream;
    // A static member's partitions are to wait for its successor.
    if (hasLeft || !cursor || this.#options.instanceId) return;
    const deadlineMs = this.#nodes.ports.clock.monotonicMs() + LEAVE_TIMEOUT_MS;
    await this.#nodes
      .request('LeaveGroup', { cursor }, 'idempotent', { deadlineMs })
      .catch(() => {});
  }

  async #start(): Promise<void> {
    const { group, from } = this.#settings;
    const { partitions = [] } = this.#options;
    await this.#nodes.introduce();
    const topics = [...new Set(partitions.map(({ topic }) => topic))];
    const stored =
      group && topics.length > 0 ? await committedOffsets(this.#nodes, group, { topics }) : [];
    const offsets = new Map(stored.map((each) => [keyOf(each), each.offset]));
    if (this.#isStopped) return;
    this.stream.start(
      partitions.map((each) => ({
        ...nameOf(each),
        ...placeOrOffsetToWire('from', each.from ?? offsets.get(keyOf(each)) ?? from),
      })),
    );
    if (this.#settings.autoCommit) this.#commitIn(this.#settings.autoCommitIntervalMs);
  }

  async #absorb(): Promise<void> {
    for (let response; !this.#isStopped && (response = this.stream.takeResponse());) {
      if (response.assignment) await this.#rebalance(response);
      this.holdings.accept(response);
    }
  }

  async #rebalance(response: Received<'Consume', 'response'>): Promise<void> {
    const { holdings, commits } = this;
    const { onLost, onRevoked, onAssigned } = this.#options;
    const { autoCommit, from, isMember } = this.#settings;
    const { revoked, lost } = holdings.leaving(response.assignment!);
    holdings.drop(lost);
    await this.#tell(onLost, lost).catch(this.#report);
    if (revoked.length > 0) {
      await this.#tell(onRevoked, revoked).catch(this.#report);
      await (autoCommit ? this.#commitFinished(revoked) : commits.idle);
      holdings.drop(revoked);
    }
    if (this.#isStopped) return;
    const added = holdings.adopt(response, response.assignment!);
    // It may begin before the group's offset.
    if (!isMember) for (const held of added) held.seekCount++;
    // A listener that failed may have meant to seek.
    await this.#tell(onAssigned, added).catch((error: unknown) => this.halt(error));
    // Or a successor would begin at a later end, and skip what came between.
    if (autoCommit && from === 'end') await this.#commitFinished(added);
  }

  async #tell(listener: ConsumerOptions['onAssigned'], partitions: HeldPartition[]): Promise<void> {
    if (partitions.length > 0) await listener?.(partitions.map(nameOf));
  }

  #commitFinished(partitions: readonly HeldPartition[]): Promise<void> {
    return this.commits.storeIfPossible(this.finished(partitions)).catch(this.#report);
  }

  #commitIn(delayMs: number): void {
    if (this.#isStopped) return;
    const commit = () =>
      this.#commitFinished(this.holdings.all).then(() => this.#commitIn(delayMs));
    this.#timer = this.#nodes.ports.clock.setTimeout(() => void commit(), delayMs);
  }

  readonly #report = (error: unknown): void => {
    this.#problem ??= { error, isFinal: false };
    this.#onNews();
  };
}
