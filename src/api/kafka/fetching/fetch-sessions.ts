import { kafkaError } from '../error-codes.ts';
import { LongPoll, type FetchPorts, type PartitionNews } from './long-poll.ts';
import { nextPositiveInt32, NO_SESSION_ID } from './session-ids.ts';
import { WatchedPartitions, type FetchMessage } from './watched-partitions.ts';

/** Enough for about 20,000 partitions. A client with more is served without a session. */
const MAX_SESSION_BYTES = 8 * 1024 * 1024;

/** The two session epochs that ask for a full fetch: with a new session, and with none. */
const OPENING_EPOCH = 0;
const NO_SESSION_EPOCH = -1;
const TOPIC_IDS_SINCE = 13;

export interface FetchOutcome {
  readonly errorCode: number;
  readonly sessionId: number;
  /** All that were asked for; within a session, only those of which there is something to say. */
  readonly partitions: readonly PartitionNews[];
}

interface Session {
  readonly id: number;
  nextEpoch: number;
  readonly partitions: WatchedPartitions;
}

/**
 * The fetches of one connection, which come one at a time. Its session ends with it, so sessions
 * need no cache to compete for and no expiry; a client that reconnects simply opens another.
 */
export class FetchSessions {
  readonly #ports: FetchPorts;
  readonly #newSessionId: () => number;
  #session: Session | undefined;
  #poll: LongPoll | undefined;
  #closed = false;

  constructor(ports: FetchPorts, newSessionId: () => number) {
    this.#ports = ports;
    this.#newSessionId = newSessionId;
  }

  fetch(request: FetchMessage, version: number, reply: (outcome: FetchOutcome) => void): void {
    const byTopicId = version >= TOPIC_IDS_SINCE;
    const isFull =
      request.sessionEpoch === OPENING_EPOCH || request.sessionEpoch === NO_SESSION_EPOCH;
    const partitions = isFull ? this.#begin(request, byTopicId) : this.#resume(request, byTopicId);
    if (typeof partitions === 'number') {
      return reply({ errorCode: partitions, sessionId: NO_SESSION_ID, partitions: [] });
    }
    this.#poll = new LongPoll(this.#ports, partitions, request, version, (news) => {
      this.#poll = undefined;
      if (this.#closed || this.#session?.partitions.bytes === 0) this.#endSession();
      const session = this.#session?.partitions === partitions ? this.#session : undefined;
      if (!session) partitions.close();
      reply({
        errorCode: kafkaError.NONE,
        sessionId: session?.id ?? NO_SESSION_ID,
        partitions: news,
      });
    });
    this.#poll.start(!this.#closed && partitions.bytes > 0);
  }

  /** From now on no fetch waits, and none leaves a session behind. */
  close(): void {
    this.#closed = true;
    if (this.#poll) this.#poll.stopWaiting();
    else this.#endSession();
  }

  #begin(request: FetchMessage, byTopicId: boolean): WatchedPartitions {
    const opens = request.sessionEpoch === OPENING_EPOCH;
    if (opens || request.sessionId === this.#session?.id) this.#endSession();
    const partitions = new WatchedPartitions(this.#ports.operations, byTopicId);
    partitions.update({ ...request, forgottenTopicsData: [] });
    if (opens && partitions.bytes <= MAX_SESSION_BYTES) {
      this.#session = { id: this.#newSessionId(), nextEpoch: 1, partitions };
    }
    return partitions;
  }

  /** Gives an error code if the session cannot go on. */
  #resume(request: FetchMessage, byTopicId: boolean): WatchedPartitions | number {
    const session = this.#session;
    if (session?.id !== request.sessionId) return kafkaError.FETCH_SESSION_ID_NOT_FOUND;
    if (session.nextEpoch !== request.sessionEpoch) return kafkaError.INVALID_FETCH_SESSION_EPOCH;
    if (session.partitions.byTopicId !== byTopicId) return kafkaError.FETCH_SESSION_TOPIC_ID_ERROR;
    session.nextEpoch = nextPositiveInt32(session.nextEpoch);
    session.partitions.update(request);
    if (session.partitions.bytes <= MAX_SESSION_BYTES) return session.partitions;
    this.#endSession();
    return kafkaError.FETCH_SESSION_ID_NOT_FOUND;
  }

  #endSession(): void {
    this.#session?.partitions.close();
    this.#session = undefined;
  }
}
