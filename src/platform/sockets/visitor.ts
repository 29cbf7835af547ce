import type { X509Certificate } from 'node:crypto';
import type { Socket } from 'node:net';
import type { Readable } from 'node:stream';
import { FrameMeter } from './frame-meter.ts';
import type { Warn } from './rationed-log.ts';
import type { Outlet, ResponseBudget } from './response-budget.ts';

export interface TimeLimits {
  readonly setupMs: number;
  readonly idleMs: number;
  readonly receiveMs: number;
}

/** What a visitor needs of its pool. */
export interface Host {
  readonly limits: TimeLimits;
  readonly warn: Warn;
  readonly responses: ResponseBudget;
  admitted(visitor: Visitor): void;
  held(changeBytes: number): void;
  left(visitor: Visitor): void;
}

/** More than HTTP/2's narrow windows let a well-behaved client send before it is admitted. */
const MAX_STRANGER_BYTES = 2 * 1024 * 1024;

const TALKATIVE = 'It sent too much before it authenticated.';

const STALLED = 'It left a response unread while unsent.responses.max.bytes ran short.';

/** How long a connection that was asked to leave has to do so. */
const LEAVING_MS = 2000;

/** One accepted connection, and the limits on it. It is a stranger until its listener admits it. */
export class Visitor {
  /** Its IP address. */
  readonly host: string;
  readonly port: number;
  /** What the protocol speaks over: with TLS, the decrypted socket. */
  socket: Socket;
  /** Its certificate, if it showed one that a trusted authority has signed. */
  certificate: X509Certificate | undefined;
  /** Why none of its requests may be served. It is let in only to be told so. */
  refusal: string | undefined;
  /** Whether it waits for an answer, and so is not idle. */
  isBusy = (): boolean => false;
  /** Asks it to leave, in its protocol's way. */
  dismiss = (): void => this.cut();
  readonly #raw: Socket;
  readonly #listener: string;
  readonly #pool: Host;
  readonly #meters = new Map<FrameMeter, Readable>();
  readonly #conditions: (() => string | undefined)[] = [];
  readonly #onGone: (() => void)[] = [];
  #isStranger = true;
  #isGone = false;
  #heldBytes = 0;
  #strangerBytes = 0;
  #unreadBytes = 0;
  #trafficBytes = 0;
  #ageMs = 0;
  #quietMs = 0;
  #leavingMs: number | undefined;

  constructor(raw: Socket, host: string, listener: string, pool: Host) {
    this.socket = this.#raw = raw;
    this.host = host;
    this.port = raw.remotePort ?? 0;
    this.#listener = listener;
    this.#pool = pool;
    raw.once('close', () => this.cut());
  }

  get isGone(): boolean {
    return this.#isGone;
  }

  /** What it has sent that is not yet a request. */
  get heldBytes(): number {
    return this.#heldBytes;
  }

  admit(): void {
    if (!this.#isStranger) return;
    this.#isStranger = false;
    this.hold(-this.#strangerBytes);
    this.#pool.admitted(this);
  }

  /** It is cut soon after `objection` first gives a reason. */
  keepUnless(objection: () => string | undefined): void {
    this.#conditions.push(objection);
  }

  whenGone(callback: () => void): void {
    if (this.#isGone) callback();
    else this.#onGone.push(callback);
  }

  /** Holds the frames of this stream to the limits on time and bytes. Its reader must come first. */
  meter(stream: Readable, prefixBytes: number): void {
    const meter = new FrameMeter(prefixBytes);
    this.#meters.set(meter, stream);
    stream.on('data', (chunk: Buffer) => {
      const before = meter.partialBytes;
      meter.count(chunk);
      if (this.#isStranger && meter.partialBytes > MAX_STRANGER_BYTES) this.cut(TALKATIVE);
      this.hold(meter.partialBytes - before);
    });
    stream.on('close', () => {
      this.#meters.delete(meter);
      this.hold(-meter.partialBytes);
    });
  }

  /** `cut` must free what is held for the reader. */
  openOutlet(cut: () => void): Outlet {
    return this.#pool.responses.open(() => {
      this.warn('reader.stalled', STALLED);
      cut();
    });
  }

  warn(event: string, reason: string, fields?: object): void {
    this.#pool.warn(event, { listener: this.#listener, client: this.host, reason, ...fields });
  }

  /** Closes it at once. A reason is logged. */
  cut(reason?: string): void {
    if (this.#isGone) return;
    if (reason) this.warn('connection.cut', reason);
    this.hold(-this.#heldBytes);
    this.#isGone = true;
    this.socket.destroy();
    this.#raw.destroy();
    this.#pool.left(this);
    for (const callback of this.#onGone) callback();
  }

  /** Time is counted in these steps, so that a pause of the node is not held against anyone. */
  inspect(stepMs: number): void {
    const { setupMs, idleMs } = this.#pool.limits;
    const trafficBytes = this.#raw.bytesRead + this.#raw.bytesWritten;
    const isQuiet = trafficBytes === this.#trafficBytes && !this.isBusy();
    this.#trafficBytes = trafficBytes;
    this.#quietMs = isQuiet ? this.#quietMs + stepMs : 0;
    this.#ageMs += stepMs;

    const objection = this.#objection(stepMs);
    if (objection) return this.cut(objection);
    if (this.#leavingMs !== undefined) {
      // A call that was on its way when it was asked may have got it admitted since.
      const mayFinish = !this.#isStranger && this.isBusy();
      if (!mayFinish && (this.#leavingMs += stepMs) > LEAVING_MS) this.cut();
    } else if (this.#isStranger ? this.#ageMs > setupMs : this.#quietMs >= idleMs) {
      this.#leavingMs = 0;
      this.dismiss();
    }
  }

  #objection(stepMs: number): string | undefined {
    if (this.#isStranger) {
      const { bytesRead } = this.#raw;
      if (bytesRead > MAX_STRANGER_BYTES) return TALKATIVE;
      const newBytes = bytesRead - this.#strangerBytes;
      this.#strangerBytes = bytesRead;
      this.hold(newBytes);
    }
    const unreadBefore = this.#unreadBytes;
    this.#unreadBytes = 0;
    for (const [meter, stream] of this.#meters) {
      this.#unreadBytes += stream.readableLength;
      // While the node reads nothing, the wait is not the sender's doing.
      if (meter.partialBytes === 0 || stream.isPaused()) continue;
      if ((meter.waitedMs += stepMs) > this.#pool.limits.receiveMs) {
        return 'A request did not arrive within request.receive.timeout.ms.';
      }
    }
    this.hold(this.#unreadBytes - unreadBefore);
    return this.#conditions.map((objection) => objection()).find(Boolean);
  }

  /** Counts toward the budget for partly received requests, and so may cut it. */
  hold(changeBytes: number): void {
    if (changeBytes === 0 || this.#isGone) return;
    this.#heldBytes += changeBytes;
    this.#pool.held(changeBytes);
  }
}
