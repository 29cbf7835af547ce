import { encode, errorFromWire, type Received, type Sent } from '../api/grpc/contract.ts';
import { success, type Failure, type Result } from '../model/errors.ts';
import { NO_OFFSET } from './inputs.ts';
import { decodeResponse, unanswered, type ClientPorts } from './nodes.ts';
import type { Batch } from './partition-queue.ts';
import type { Call } from './transport.ts';

export interface ProduceCallListener {
  answered(batch: Batch, result: Result<number>): void;
  /** The node does not lead all that it was sent. */
  forwarded(): void;
  /** Comes before the batches in flight are answered with the reason. */
  closed(): void;
}

/** Small requests keep the pipeline full, and one partition's trouble away from most others. */
const MAX_REQUEST_BYTES = 1024 * 1024;

/** The most that protobuf adds to a batch, and to a request. */
const BATCH_OVERHEAD_BYTES = 24;
const REQUEST_OVERHEAD_BYTES = 320;

/** One `ProduceStream` call. Every batch added to it is answered once. */
export class ProduceCall {
  readonly address: string;
  readonly #ports: ClientPorts;
  readonly #common: Sent<'Produce', 'request'>;
  readonly #listener: ProduceCallListener;
  readonly #call: Call;
  readonly #requests: Batch[][] = [];
  #filling: Batch[] = [];
  #fillingBytes = 0;
  #heardAtMs = 0;

  constructor(
    ports: ClientPorts,
    address: string,
    common: Sent<'Produce', 'request'>,
    listener: ProduceCallListener,
  ) {
    this.address = address;
    this.#ports = ports;
    this.#common = common;
    this.#listener = listener;
    this.#call = ports.transport.call(address, 'ProduceStream', {
      message: (message) => this.#receive(message),
      closed: (reason) => this.#close(reason ?? unanswered(address)),
    });
  }

  get inFlight(): Batch[] {
    return this.#requests.flat();
  }

  /** Since when the node has owed an answer and given none. Undefined if it owes none. */
  get silentSinceMs(): number | undefined {
    return this.#requests.length > 0 ? this.#heardAtMs : undefined;
  }

  /** The batch leaves with the next `flush` at the latest. */
  add(batch: Batch): void {
    const bytes = batch.data!.length + BATCH_OVERHEAD_BYTES;
    if (this.#fillingBytes + bytes > MAX_REQUEST_BYTES) this.flush();
    this.#filling.push(batch);
    this.#fillingBytes += bytes;
  }

  flush(): void {
    if (this.#filling.length === 0) return;
    const batches = this.#filling.map(({ queue, data }) => ({ partition: queue.partition, data }));
    // A transaction's batches have all settled before the next one begins.
    const { transaction } = this.#filling[0]!.queue;
    const expectedBytes = this.#fillingBytes + REQUEST_OVERHEAD_BYTES + (transaction?.length ?? 0);
    if (this.#requests.push(this.#filling) === 1) this.#heardAtMs = this.#ports.clock.monotonicMs();
    this.#filling = [];
    this.#fillingBytes = 0;
    this.#call.send(
      encode('ProduceStream', 'request', { ...this.#common, transaction, batches }, expectedBytes),
    );
  }

  /** What is in flight may still be written. */
  abort(reason: Failure): void {
    this.#call.cancel();
    this.#close({ ...reason, outcome: 'unknown' });
  }

  #receive(message: Buffer): void {
    const response = decodeResponse(this.address, 'ProduceStream', message);
    if (!response.ok) return this.abort(response);
    this.#heardAtMs = this.#ports.clock.monotonicMs();
    if (response.value.forwarded) this.#listener.forwarded();
    this.#requests.shift()?.forEach((batch, index) => {
      this.#listener.answered(batch, this.#resultOf(response.value, index));
    });
  }

  #resultOf(response: Received<'Produce', 'response'>, index: number): Result<number> {
    const result = response.results[index];
    const error = response.error ?? result?.error;
    if (error) return errorFromWire(error);
    if (result?.received) return success(NO_OFFSET);
    return typeof result?.offset === 'number' ? success(result.offset) : unanswered(this.address);
  }

  #close(reason: Failure): void {
    this.#listener.closed();
    for (const batch of this.#requests.splice(0).flat()) this.#listener.answered(batch, reason);
  }
}
