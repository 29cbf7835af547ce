import type { Sent } from '../api/grpc/contract.ts';
import { errorTable, type Failure } from '../model/errors.ts';
import { silence, type Nodes } from './nodes.ts';
import type { Batch, PartitionQueue } from './partition-queue.ts';
import { ProduceCall } from './produce-call.ts';
import type { Routes } from './routes.ts';

export interface SenderOptions {
  /** What every request says. */
  readonly common: Sent<'Produce', 'request'> & { timeoutMs: number };
  readonly idempotent: boolean;
  readonly lingerMs: number;
  /** Called once for each batch, in its partition's order, when it has its outcome. */
  readonly onSettled: (batch: Batch) => void;
}

/** After this much silence from a node, the sender asks another whether the leaders have moved. */
const SUSPICION_MS = 300;

/** How much longer than the request's own timeout a node has to answer. */
const GRACE_MS = 1000;

/** Moves batches from their queues to the leaders, over one stream to each. */
export class Sender {
  readonly #nodes: Nodes;
  readonly #routes: Routes;
  readonly #options: SenderOptions;
  readonly #calls = new Map<string, ProduceCall>();
  /** The queues that hold a batch. */
  readonly #queues = new Set<PartitionQueue>();
  #refusal: Failure | undefined;
  #scheduled = false;
  #timer: unknown;
  #timerAtMs = Infinity;

  constructor(nodes: Nodes, routes: Routes, options: SenderOptions) {
    this.#nodes = nodes;
    this.#routes = routes;
    this.#options = options;
  }

  /** Takes note that the queue has a new batch. */
  wake(queue: PartitionQueue): void {
    this.#queues.add(queue);
    this.#schedule();
  }

  /** Closes every batch to further records, so that none lingers. Returns each queue's last. */
  hurry(): Batch[] {
    this.#schedule();
    return [...this.#queues].flatMap((queue) => {
      queue.seal();
      return queue.batches.slice(-1);
    });
  }

  /** While there is a reason, every batch that has never been sent fails with it. */
  refuse(reason: Failure | undefined): void {
    this.#refusal = reason;
    this.#schedule();
  }

  /** Fails everything, now and later, and lets go of the streams. */
  stop(reason: Failure): void {
    this.refuse(reason);
    for (const call of this.#calls.values()) call.abort(reason);
    for (const queue of this.#queues) {
      queue.abandon(reason, 'unsent', 'toRetry');
      this.#settle(queue);
    }
    this.#nodes.ports.clock.clearTimeout(this.#timer);
    this.#timerAtMs = Infinity;
  }

  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    this.#nodes.ports.clock.defer(this.#turn);
  }

  readonly #turn = (): void => {
    this.#scheduled = false;
    const nowMs = this.#nodes.ports.clock.monotonicMs();
    for (const call of this.#calls.values()) this.#watch(call, nowMs);
    // Outcomes come first, so that a failure stops this very turn from sending more.
    for (const queue of this.#queues) this.#settle(queue);

    let wakeAtMs = Infinity;
    for (const queue of this.#queues) {
      if (this.#refusal) {
        queue.abandon(this.#refusal, 'unsent');
        this.#settle(queue);
      }
      wakeAtMs = Math.min(wakeAtMs, this.#send(queue, nowMs));
    }
    for (const call of this.#calls.values()) {
      call.flush();
      if (call.silentSinceMs !== undefined) wakeAtMs = Math.min(wakeAtMs, nowMs + SUSPICION_MS);
    }
    if (wakeAtMs < this.#timerAtMs) this.#setTimer(wakeAtMs, nowMs);
  };

  #settle(queue: PartitionQueue): void {
    for (let batch; (batch = queue.takeSettled());) this.#options.onSettled(batch);
    if (queue.batches.length === 0) this.#queues.delete(queue);
  }

  /** Returns when to look at the queue again, if no answer comes first. */
  #send(queue: PartitionQueue, nowMs: number): number {
    for (let batch; (batch = queue.next(nowMs));) {
      if (this.#refusal && batch.state === 'unsent') break;
      const dueMs = batch.createdMs + this.#options.lingerMs;
      if (!batch.data && dueMs > nowMs) return dueMs;
      const address = this.#nodes.pick(this.#routes.leaderOf(queue.partition));
      if (queue.address !== undefined && queue.address !== address) break;
      queue.sent(batch, address);
      (this.#calls.get(address) ?? this.#open(address)).add(batch);
      this.#routes.refreshIfOld();
    }
    return queue.address === undefined ? (queue.retryAtMs ?? Infinity) : Infinity;
  }

  #open(address: string): ProduceCall {
    const { ports } = this.#nodes;
    const call = new ProduceCall(ports, address, this.#options.common, {
      answered: (batch, result) => {
        batch.queue.answered(batch, result, ports.clock.monotonicMs());
        this.#schedule();
        if (result.ok || !errorTable[result.code].retriable) return;
        this.#nodes.avoid(address, result);
        this.#routes.refresh();
      },
      forwarded: () => this.#routes.refresh(),
      closed: () => this.#calls.delete(address),
    });
    this.#calls.set(address, call);
    return call;
  }

  /** A frozen node breaks no connection, so waiting for the timeout would make its failover slow. */
  #watch(call: ProduceCall, nowMs: number): void {
    const silentMs = nowMs - (call.silentSinceMs ?? nowMs);
    if (silentMs < SUSPICION_MS) return;
    const overdue = silentMs >= this.#options.common.timeoutMs + GRACE_MS;
    if (overdue || (this.#options.idempotent && this.#isDeposed(call))) {
      call.abort(silence(call.address, silentMs));
    } else this.#routes.refresh(this.#nodes.otherThan(call.address));
  }

  /** Whether the node leads nothing of the topic, and one that does could take its batches. */
  #isDeposed({ address, inFlight }: ProduceCall): boolean {
    const routes = this.#routes;
    const leads = ({ partition }: { partition: number }) => routes.leaderOf(partition) === address;
    const canMove = ({ queue }: Batch) => {
      const leader = routes.leaderOf(queue.partition);
      return this.#nodes.pick(leader) === leader;
    };
    return !routes.topic.partitions.some(leads) && inFlight.some(canMove);
  }

  #setTimer(atMs: number, nowMs: number): void {
    const { clock } = this.#nodes.ports;
    clock.clearTimeout(this.#timer);
    this.#timerAtMs = atMs;
    const fire = () => {
      this.#timerAtMs = Infinity;
      this.#schedule();
    };
    this.#timer = clock.setTimeout(fire, Math.max(1, Math.ceil(atMs - nowMs)));
  }
}
