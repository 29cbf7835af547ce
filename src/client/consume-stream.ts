import { encode, HEARTBEAT_MS, type Received, type Sent } from '../api/grpc/contract.ts';
import type { Failure, KeelsonError } from '../model/errors.ts';
import { Attempts } from './attempts.ts';
import type { ConsumerSettings } from './consumer-options.ts';
import { decodeResponse, silence, unanswered, type Nodes } from './nodes.ts';
import { MAX_SILENCE_MS } from './read-call.ts';
import type { Call } from './transport.ts';

type Request = Sent<'Consume', 'request'>;
type Response = Received<'Consume', 'response'>;

export const bytesOf = (batches: readonly Uint8Array[]): number =>
  batches.reduce((total, { length }) => total + length, 0);

/**
 * One `Consume` call after another, each through some live node and from the last cursor. A request
 * may be lost with its call, so the first response of each has the assignment to check against.
 */
export class ConsumeStream {
  /** What has arrived, oldest first. Its `handledRequests` counts the requests of all calls. */
  readonly #inbox: Response[] = [];
  readonly #nodes: Nodes;
  readonly #settings: ConsumerSettings;
  readonly #onNews: () => void;
  readonly #memberId: string;
  /** How long the application’s progress may go untold. */
  readonly #quietMs: number;
  #seeks: Request['seek'];
  #cursor = '';
  #call: Call | undefined;
  #timer: unknown;
  #attempts = new Attempts('reads');
  #trouble: { reason: Failure; reportAtMs: number } | undefined;
  #requestCount = 0;
  #sentAtMs = 0;
  #heardAtMs = 0;
  #progressAtMs = 0;
  #isLive = false;
  #onLeft: ((hasLeft: boolean) => void) | undefined;
  /** The application seemed stuck when the call ended. To call again would win it partitions. */
  #awaitsProgress = false;
  /** The bytes of records that were received and not yet freed, and that the node may yet send. */
  #heldBytes = 0;
  #creditBytes = 0;

  constructor(nodes: Nodes, settings: ConsumerSettings, onNews: () => void) {
    this.#nodes = nodes;
    this.#settings = settings;
    this.#onNews = onNews;
    this.#quietMs = Math.min(HEARTBEAT_MS, settings.subscription.processingTimeoutMs / 10);
    this.#memberId = nodes.ports.random.bytes(16).toString('base64url');
  }

  /** Empty until a node has answered. */
  get cursor(): string {
    return this.#cursor;
  }

  /** Between two calls, the member may have lapsed. The next one’s first response tells. */
  get isLive(): boolean {
    return this.#isLive;
  }

  get hasResponse(): boolean {
    return this.#isLive && this.#inbox.length > 0;
  }

  /** Whether others have its partitions, or are about to, and the application has yet to hear. */
  get hasLapsed(): boolean {
    return this.#awaitsProgress || this.#inbox[0]?.assignment?.lapsed === true;
  }

  takeResponse(): Response | undefined {
    return this.hasResponse ? this.#inbox.shift() : undefined;
  }

  /** `seeks` name the partitions of a consumer that is not subscribed. */
  start(seeks: Request['seek']): void {
    this.#seeks = seeks;
    this.#connect();
  }

  /** Returns the count of handled requests from which on responses reflect this one. */
  send(request: Request): number {
    this.#sentAtMs = this.#nodes.ports.clock.monotonicMs();
    if (!this.#onLeft) this.#call?.send(encode('Consume', 'request', request));
    return ++this.#requestCount;
  }

  /** The consumer has let go of these bytes of records, so the node may send as many more. */
  free(bytes: number): void {
    const { prefetchBytes } = this.#settings;
    this.#heldBytes -= bytes;
    const creditBytes = prefetchBytes - this.#heldBytes - this.#creditBytes;
    if (creditBytes < prefetchBytes / 4) return;
    this.#creditBytes += creditBytes;
    this.send({ creditBytes });
  }

  /** Tells the node, if it has heard nothing lately, that the application is not stuck. */
  showProgress(): void {
    this.#progressAtMs = this.#nodes.ports.clock.monotonicMs();
    if (this.#awaitsProgress) this.#connect();
    else if (this.#progressAtMs - this.#sentAtMs > this.#quietMs) this.send({});
  }

  /** A final error, every time. One that may pass, once for each `timeoutMs` that it has lasted. */
  takeError(): KeelsonError | undefined {
    const trouble = this.#trouble;
    if (!trouble || this.#nodes.ports.clock.monotonicMs() < trouble.reportAtMs) return undefined;
    if (trouble.reportAtMs > -Infinity) trouble.reportAtMs = this.#nodes.deadline();
    return this.#attempts.error(trouble.reason);
  }

  /** Ends the call, and resolves to whether the node has taken the member out of its group. */
  leave(): Promise<boolean> {
    const call = this.#call;
    return new Promise((resolve) => {
      this.#onLeft = resolve;
      if (call) call.end();
      else this.stop();
    });
  }

  /** The group does not notice. */
  stop(): void {
    this.#onLeft?.(false);
    this.#call?.cancel();
    this.#call = undefined;
    this.#isLive = this.#awaitsProgress = false;
    this.#nodes.ports.clock.clearTimeout(this.#timer);
  }

  #connect(): void {
    const address = this.#nodes.pickAtRandom();
    const earlierRequests = this.#requestCount;
    this.#awaitsProgress = false;
    this.#call = this.#nodes.ports.transport.call(address, 'Consume', {
      message: (bytes) => {
        const response = decodeResponse(address, 'Consume', bytes);
        if (!response.ok) return this.#broke(address, response);
        response.value.handledRequests += earlierRequests;
        this.#receive(response.value);
      },
      closed: (reason) => {
        this.#onLeft?.(reason === undefined);
        this.#broke(address, reason ?? unanswered(address));
      },
    });
    // A first request with no credit would choose the other way of pacing.
    this.#creditBytes = Math.max(1, this.#settings.prefetchBytes - this.#heldBytes);
    this.send({
      subscription: { ...this.#settings.subscription, memberId: this.#memberId },
      creditBytes: this.#creditBytes,
      ...(this.#cursor ? { cursor: this.#cursor } : { seek: this.#seeks }),
    });
    this.#heardAtMs = this.#sentAtMs;
    this.#watch(address);
  }

  #receive(response: Response): void {
    const { partitions, errors, assignment } = response;
    this.#heardAtMs = this.#nodes.ports.clock.monotonicMs();
    this.#isLive = true;
    this.#cursor = response.cursor || this.#cursor;
    // A node may accept the call each time, and then fail it.
    if (!assignment && this.#trouble) {
      this.#trouble = undefined;
      this.#attempts = new Attempts('reads');
    }
    for (const { batches } of partitions) {
      const bytes = bytesOf(batches);
      this.#heldBytes += bytes;
      this.#creditBytes -= bytes;
    }
    // What came before a lapse is void: it is too late to commit what that revoked.
    for (const earlier of assignment?.lapsed ? this.#inbox.splice(0) : []) {
      this.free(bytesOf(earlier.partitions.flatMap(({ batches }) => batches)));
    }
    if (assignment || partitions.length > 0 || errors.length > 0) this.#inbox.push(response);
    this.#onNews();
  }

  #watch(address: string): void {
    const { clock } = this.#nodes.ports;
    const leftMs = Math.ceil(this.#heardAtMs + MAX_SILENCE_MS - clock.monotonicMs());
    if (leftMs <= 0) this.#broke(address, silence(address, MAX_SILENCE_MS));
    else this.#timer = clock.setTimeout(() => this.#watch(address), leftMs);
  }

  #broke(address: string, reason: Failure): void {
    const { clock, random } = this.#nodes.ports;
    // A seek has crossed the deletion of its topic, which the next call takes from the member.
    const isOvertaken = this.#isLive && this.#settings.isMember && reason.code === 'UNKNOWN_TOPIC';
    this.stop();
    if (this.#onLeft) return;
    const stuckAtMs = this.#progressAtMs + this.#settings.subscription.processingTimeoutMs;
    if (clock.monotonicMs() > stuckAtMs - 2 * this.#quietMs) this.#awaitsProgress = true;
    else if (this.#attempts.allowRetryAfter(reason) || isOvertaken) {
      this.#trouble = { reason, reportAtMs: this.#trouble?.reportAtMs ?? this.#nodes.deadline() };
      this.#nodes.avoid(address, reason);
      this.#timer = clock.setTimeout(() => this.#connect(), this.#attempts.backoffMs(random));
    } else this.#trouble = { reason, reportAtMs: -Infinity };
    this.#onNews();
  }
}
