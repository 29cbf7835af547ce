/**
 * In Kafka's first transaction protocol, a producer's epoch stays the same from one transaction to
 * the next. So a request that it gave up on can arrive late, and commit or write into the next one.
 * A client that gives up on a request also gives up its connection, and a connection is ordered: so
 * a request is late if its producer has already spoken on a connection that was opened after it.
 */
import { KeelsonError } from '../../model/errors.ts';

/** A producer is forgotten after at least this many others have spoken, and at most twice as many. */
const MAX_PRODUCERS = 20_000;

/** A client may hold a connection to one broker for each of these at the same time. */
type Purpose = 'coordinator' | 'offsets' | 'records';

export type SpeakFor = (purpose: Purpose, producerId: number, producerEpoch: number) => void;

export class ProducerConnections {
  #opened = 0;
  #latest = new Map<string, number>();
  #earlier = new Map<string, number>();

  /** To be called in the order in which connections are accepted. */
  open(): SpeakFor {
    const connection = ++this.#opened;
    return (purpose, producerId, producerEpoch) => {
      const key = `${purpose} ${producerId} ${producerEpoch}`;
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
