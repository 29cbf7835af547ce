import type { wire } from '#generated/internal';
import type { Uuid } from '../model/ids.ts';
import type { Uptime } from '../model/uptime.ts';
import type { Clock, PeerStream } from '../platform/ports.ts';
import { encodeEnvelope } from './envelope.ts';

export type Lane = 'control' | 'data';

type Outbox = Required<Omit<wire.Envelope.$Properties, 'hello' | 'batches' | '$unknowns'>>;

/** An envelope leaves early at this size, so that a peer is never long without a whole one. */
const FULL_ENVELOPE_BYTES = 2 * 1024 * 1024;

/** A guess at a message's encoded size. The writer grows if it is too low. */
const MESSAGE_BYTES = 48;

/**
 * One stream to another node, after both have said who they are. Within it nothing is lost or
 * reordered; when it closes, every session and call that it carried ends with it.
 */
export class Channel {
  readonly nodeId: number;
  readonly diskId: Uuid;
  readonly lane: Lane;
  /** Runs before each envelope leaves, to add what is best worked out last. */
  beforeFlush = (): void => {};
  readonly #stream: PeerStream;
  readonly #clock: Clock;
  readonly #uptime: Uptime;
  readonly #onClose: (reason: string) => void;
  #outbox: Partial<Outbox> = {};
  #batches: Buffer[] = [];
  #outboxBytes = 0;
  #isFlushDue = false;
  #isOpen = true;
  #heardAtMs: number;
  #sentAtMs: number;

  constructor(
    peer: { nodeId: number; diskId: Uuid; lane: Lane; stream: PeerStream },
    { clock, uptime }: { clock: Clock; uptime: Uptime },
    onClose: (reason: string) => void,
  ) {
    this.nodeId = peer.nodeId;
    this.diskId = peer.diskId;
    this.lane = peer.lane;
    this.#stream = peer.stream;
    this.#clock = clock;
    this.#uptime = uptime;
    this.#onClose = onClose;
    this.#heardAtMs = this.#sentAtMs = uptime.nowMs;
  }

  get isOpen(): boolean {
    return this.#isOpen;
  }

  get silentMs(): number {
    return this.#uptime.nowMs - this.#heardAtMs;
  }

  heard(): void {
    this.#heardAtMs = this.#uptime.nowMs;
  }

  /** Adds batches for the message that is posted next. Returns the position of the first. */
  attach(batches: readonly Buffer[]): number {
    const attached = this.#batches;
    for (const batch of batches) {
      attached.push(batch);
      this.#outboxBytes += batch.length + 5;
    }
    return attached.length - batches.length;
  }

  /** It leaves at the end of this turn, with all the others. */
  post<K extends keyof Outbox>(kind: K, message: Outbox[K][number]): void {
    const messages: Outbox[K][number][] = (this.#outbox[kind] ??= []);
    messages.push(message);
    this.#outboxBytes += MESSAGE_BYTES;
    if (this.#outboxBytes >= FULL_ENVELOPE_BYTES) this.#send();
    else this.flushSoon();
  }

  flushSoon(): void {
    if (this.#isFlushDue) return;
    this.#isFlushDue = true;
    this.#clock.defer(this.flush);
  }

  readonly flush = (): void => {
    if (this.#isOpen) this.beforeFlush();
    this.#isFlushDue = false;
    if (this.#outboxBytes > 0) this.#send();
  };

  /** Overtakes whatever waits for the end of the turn. */
  greetAgain(hello: Buffer): void {
    if (this.#isOpen) this.#stream.send(hello);
  }

  /** Sends a sign of life if nothing else has left for this long. */
  keepAlive(intervalMs: number): void {
    if (this.#uptime.nowMs - this.#sentAtMs >= intervalMs) this.#send();
  }

  close(reason: string): void {
    if (!this.#isOpen) return;
    this.#isOpen = false;
    this.#stream.close();
    this.#onClose(reason);
  }

  #send(): void {
    if (this.#isOpen)
      this.#stream.send(...encodeEnvelope(this.#batches, this.#outbox, this.#outboxBytes));
    this.#batches = [];
    this.#outbox = {};
    this.#outboxBytes = 0;
    this.#sentAtMs = this.#uptime.nowMs;
  }
}

/** The batches that a message names. */
export function batchesOf(envelope: wire.Envelope, first: number, count: number): Buffer[] {
  return envelope.batches.slice(first, first + count) as Buffer[];
}
