/**
 * In Kafka's first transaction protocol, a producer's epoch stays the same from one transaction to
 * the next. So a request that it gave up on can arrive late, and commit or write into the next one.
 * A client that gives up on a request also gives up its connection, and a connection is ordered: so
 * a request is late if its producer has already spoken on a connection that was opened after it.
 */
import { KeelsonError } from '../../model/errors.ts';
import type { Operations } from '../../model/operations.ts';

/** A producer is forgotten after at least this many others have spoken, and at most twice as many. */
const MAX_PRODUCERS = 20_000;

/** A client may hold a connection to one broker for each of these at the same time. */
type Purpose = 'coordinator' | 'offsets' | 'records';

interface Speaker {
  readonly transactionalId: string;
  readonly producerId: number;
  readonly producerEpoch: number;
}

export type SpeakFor = (operations: Operations, purpose: Purpose, speaker: Speaker) => void;

export class ProducerConnections {
  #opened = 0;
  #latest = new Map<string, number>();
  #earlier = new Map<string, number>();

  /** To be called in the order in which connections are accepted. */
  open(): SpeakFor {
    const connection = ++this.#opened;
    return ({ access }, purpose, { transactionalId, producerId, producerEpoch }) => {
      // Anybody can name a producer's id, and must not cut its connection by that.
      if (!access.permits('Write', 'transactional-id', transactionalId)) return;
      const key = `${purpose} ${producerId} ${producerEpoch} ${access.caller.principal}`;
      if (connection < (this.#latest.get(key) ?? this.#earlier.get(key) ?? 0)) {
        const reason = `Producer ${producerId} has gone on to a later connection.`;
        throw new KeelsonError('INVALID_TRANSACTION_STATE', reason);
      }
      this.#latest.set(key, connection);
      if (this.#latest.size >= MAX_PRODUCERS)
        [this.#earlier, this.#latest] = [this.#latest, new Map()];
    };
  }
}
