/** One client's requests, from bytes in to bytes out, over any transport. */
import { KeelsonError } from '../../model/errors.ts';
import { FrameSplitter } from '../../model/frame-splitter.ts';
import type { Operations } from '../../model/operations.ts';
import type { Clock, Logger } from '../../platform/ports.ts';
import type { Outlet } from '../../platform/sockets/response-budget.ts';
import { refuseApiVersion } from './apis/api-versions.ts';
import { produce } from './apis/produce.ts';
import { hostAndPort } from './cluster-descriptions.ts';
import {
  decodeRequest,
  encodeResponse,
  peekClientId,
  peekRequestHeader,
  type RequestHeader,
} from './codec/frames.ts';
import { MalformedMessage, MAX_STRING_BYTES } from './codec/reader.ts';
import type { Api, Decoded, Draft, Fields } from './codec/schema.ts';
import { FetchSessions } from './fetching/fetch-sessions.ts';
import type { Call, Context, Handler } from './handler.ts';
import { ApiVersions } from './messages/cluster.ts';
import { Muting } from './muting.ts';
import { pacer } from './pacer.ts';
import type { ProducerConnections } from './producer-connections.ts';
import { handlerByKey } from './served-apis.ts';

/** Past either of these the connection reads no further, which slows its client down. */
export const MAX_UNANSWERED_REQUESTS = 256;
export const MAX_UNANSWERED_BYTES = 16 * 1024 * 1024;

/** A header up to the end of its client id. */
const MAX_HEADER_BYTES = 10 + MAX_STRING_BYTES;

export interface Transport {
  /** The client's `host:port`. */
  readonly address: string;
  /** A fetch counts what it gathers here, and the transport then counts what it was given. */
  readonly outlet: Outlet;
  /** Takes the pieces over. False if the transport is full, and will call `drained`. */
  write(pieces: readonly Buffer[]): boolean;
  setReading(reading: boolean): void;
  /** Sends what was written, if the client takes it soon, and closes. */
  close(): void;
}

/** What the connections of one listener share. */
interface Host {
  readonly operations: Operations;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly listener: string;
  readonly newSessionId: () => number;
  readonly producerConnections: ProducerConnections;
}

/** A request's place in the order of replies. */
class Exchange implements Call<Api> {
  readonly version: number;
  readonly request: Decoded<Fields>;
  readonly frame: Buffer;
  /** The pieces of the reply, or why the connection closes in its place. */
  outcome: readonly Buffer[] | Error | undefined;
  readonly #api: Api;
  readonly #correlationId: number;
  readonly #onOutcome: () => void;

  constructor(api: Api, header: RequestHeader, frame: Buffer, onOutcome: () => void) {
    this.version = header.version;
    this.request = decodeRequest(api, header.version, frame);
    this.frame = frame;
    this.#api = api;
    this.#correlationId = header.correlationId;
    this.#onOutcome = onOutcome;
  }

  get clientId(): string {
    return peekClientId(this.frame);
  }

  respond(response: Draft<Fields>): void {
    try {
      this.#end(encodeResponse(this.#api, this.version, this.#correlationId, response));
    } catch (error) {
      this.#end(error as Error);
    }
  }

  omitResponse(): void {
    this.#end([]);
  }

  hangUp(cause: Error): void {
    this.#end(cause);
  }

  #end(outcome: readonly Buffer[] | Error): void {
    this.outcome ??= outcome;
    this.#onOutcome();
  }
}

export class Connection {
  readonly #transport: Transport;
  readonly #context: Context;
  readonly #logger: Logger;
  readonly #leaving = new AbortController();
  readonly #frames: FrameSplitter;
  readonly #muting: Muting;
  readonly #unanswered: Exchange[] = [];
  #unansweredBytes = 0;
  #runningAlone = false;
  /** A whole frame that has to wait. Nothing is read meanwhile. */
  #held: Buffer | undefined;
  #reading = true;
  #transportFull = false;
  #flushPlanned = false;
  #inputEnded = false;
  /** Why no further request is started. Those before it are still answered. */
  #fault: Error | undefined;
  #closed = false;

  constructor(transport: Transport, host: Host) {
    const { operations, clock, logger, newSessionId } = host;
    const leaving = this.#leaving.signal;
    const fetchSessions = new FetchSessions(
      { operations, clock, outlet: transport.outlet },
      newSessionId,
    );
    leaving.addEventListener('abort', () => fetchSessions.close());
    this.#transport = transport;
    this.#context = {
      operations,
      clock,
      leaving,
      pace: pacer(clock),
      fetchSessions,
      listener: host.listener,
      clientHost: hostAndPort(transport.address).host,
      speakFor: host.producerConnections.open(),
    };
    this.#logger = logger;
    this.#muting = new Muting(clock, () => this.#advance());
    this.#frames = new FrameSplitter(operations.settings['socket.request.max.bytes']);
  }

  /** Whether its client is waiting for the node, and not the other way round. */
  get isWorking(): boolean {
    return (this.#unanswered.length > 0 || !this.#reading) && !this.#transportFull;
  }

  /** Takes the chunk over: appended batches stay slices of it. */
  receive(chunk: Buffer): void {
    if (this.#closed || this.#fault) return;
    this.#frames.push(chunk);
    this.#advance();
  }

  /** What has arrived is still carried out: with `acks=0` a client may write and leave at once. */
  inputEnded(): void {
    this.#inputEnded = true;
    this.#leaving.abort();
    this.#advance();
  }

  drained(): void {
    this.#transportFull = false;
    this.#advance();
  }

  /** Sends the replies that are ready, and gives up on the rest. */
  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    this.#muting.close();
    this.#leaving.abort();
    this.#writeReplies();
    this.#transport.close();
  }

  #advance(): void {
    if (this.#closed) return;
    let reading = false;
    try {
      while (!this.#fault && (this.#held ??= this.#frames.next()) && this.#tryToStart(this.#held)) {
        this.#held = undefined;
      }
      reading = !this.#held && !this.#fault && this.#wantsRestOfFrame();
    } catch (error) {
      this.#fault = error as Error;
    }
    const nothingMoreToStart = this.#fault || (this.#inputEnded && !this.#held);
    if (nothingMoreToStart && this.#unanswered.length === 0) {
      if (this.#fault) this.#logFault(this.#fault);
      return this.close();
    }
    if (reading !== this.#reading) this.#transport.setReading((this.#reading = reading));
  }

  /** A large request that would have to wait is left with its client, where it costs the node nothing. */
  #wantsRestOfFrame(): boolean {
    if (this.#frames.bufferedBytes < MAX_HEADER_BYTES) return true;
    if (!this.#hasRoomFor(produce)) return false;
    if (!this.#context.operations.access.isMetered) return true;
    const start = this.#frames.peek(MAX_HEADER_BYTES);
    const handler = handlerByKey.get(peekRequestHeader(start).key);
    return !handler || !this.#muting.holds(handler, start, this.#context);
  }

  #tryToStart(frame: Buffer): boolean {
    const header = peekRequestHeader(frame);
    const handler = handlerByKey.get(header.key);
    if (!this.#hasRoomFor(handler)) return false;
    if (
      !handler ||
      header.version < handler.api.versions[0] ||
      header.version > handler.api.versions[1]
    ) {
      this.#refuse(header);
      return true;
    }
    if (this.#muting.holds(handler, frame, this.#context)) return false;
    const exchange = new Exchange(handler.api, header, frame, this.#planFlush);
    this.#unanswered.push(exchange);
    this.#unansweredBytes += frame.length;
    this.#runningAlone = !handler.overlaps;
    try {
      handler.handle(exchange, this.#context);
    } catch (error) {
      exchange.hangUp(error as Error);
    }
    return true;
  }

  #hasRoomFor(handler: Handler | undefined): boolean {
    if (this.#transportFull) return false;
    if (this.#unanswered.length === 0) return true;
    return (
      handler?.overlaps === true &&
      !this.#runningAlone &&
      !this.#context.operations.isCrowded &&
      this.#unanswered.length < MAX_UNANSWERED_REQUESTS &&
      this.#unansweredBytes < MAX_UNANSWERED_BYTES
    );
  }

  /** Only ApiVersions has a reply that a client can read whichever version it sent. */
  #refuse({ key, version, correlationId }: RequestHeader): void {
    if (key !== ApiVersions.key) {
      throw new MalformedMessage(`Version ${version} of API ${key} is not served.`);
    }
    this.#write(encodeResponse(ApiVersions, 0, correlationId, refuseApiVersion));
  }

  /** The replies of one turn leave in one write. */
  readonly #planFlush = (): void => {
    if (this.#flushPlanned || !this.#unanswered[0]?.outcome) return;
    this.#flushPlanned = true;
    this.#context.clock.defer(this.#flush);
  };

  readonly #flush = (): void => {
    this.#flushPlanned = false;
    if (this.#closed) return;
    this.#writeReplies();
    this.#advance();
  };

  #writeReplies(): void {
    const pieces: Buffer[] = [];
    for (let first; (first = this.#unanswered[0])?.outcome; this.#unanswered.shift()) {
      if (first.outcome instanceof Error) {
        this.#fault = first.outcome;
        this.#unanswered.length = 0;
        break;
      }
      this.#unansweredBytes -= first.frame.length;
      for (const piece of first.outcome) pieces.push(piece);
    }
    if (pieces.length > 0) this.#write(pieces);
  }

  #write(pieces: readonly Buffer[]): void {
    this.#transportFull = !this.#transport.write(pieces);
  }

  #logFault(error: Error): void {
    const fields = { client: this.#transport.address, reason: error.message };
    if (error instanceof MalformedMessage || error instanceof KeelsonError) {
      this.#logger.warn('kafka.connection.closed', fields);
    } else {
      this.#logger.error('kafka.request.failed', { ...fields, stack: error.stack });
    }
  }
}
