import type { Operation, Request, SeenRecord } from '../history.ts';
import type { Anomaly } from './anomaly.ts';

export type Exchange = Operation<'send' | 'poll' | 'txn'>;

interface Place {
  readonly next: number;
  readonly by: Exchange;
}

interface Consumer {
  readonly choice: Operation<'assign' | 'subscribe'> | undefined;
  /** By log, where it is known to stand. */
  readonly places: Map<string, Place>;
}

const fresh = (): Consumer => ({ choice: undefined, places: new Map() });

/** A history in which each send is an append and each poll a read, so that the log's checks apply. */
export class QueueView {
  readonly operations: Operation[] = [];
  readonly exchanges: Exchange[] = [];
  /** What the client had been assigned, or had subscribed to, at each poll. */
  readonly choices = new Map<Exchange, Consumer['choice']>();
  readonly #origins = new Map<Operation, Exchange>();
  /** For a read, the poll that left its consumer where it began. */
  readonly #forerunners = new Map<Operation, Exchange>();
  readonly #consumers = new Map<string, Consumer>();

  constructor(history: readonly Operation[]) {
    for (const operation of history) {
      if ('steps' in operation) this.#exchange(operation);
      else if ('logs' in operation) this.#choose(operation);
      else if (operation.type === 'crash') this.#consumers.delete(operation.client);
      else this.operations.push(operation);
    }
  }

  originOf(operation: Operation): Exchange | undefined {
    return this.#origins.get(operation);
  }

  /** With a proof of the operations that the history really has. */
  restate(found: Anomaly): Anomaly {
    const isOfReader = found.kind === 'reader-skipped' || found.kind === 'reader-went-back';
    const forerunner = isOfReader && this.#forerunners.get(found.proof[0]!);
    const proof = found.proof.map((operation) => this.#origins.get(operation) ?? operation);
    return { ...found, proof: [...new Set(forerunner ? [forerunner, ...proof] : proof)] };
  }

  #choose(choice: Operation<'assign' | 'subscribe'>): void {
    const before = this.#consumers.get(choice.client);
    const keeps = choice.type === 'assign' && !choice.seeks && before?.choice?.type === 'assign';
    const places = keeps && choice.outcome === 'ok' ? [...before.places] : [];
    const kept = places.filter(([log]) => choice.logs.includes(log));
    // One that did not succeed may have left the client subscribed.
    const isKnown = choice.outcome === 'ok' || choice.type === 'subscribe';
    const unsure = { ...choice, type: 'subscribe', keepsPlace: false } as const;
    this.#consumers.set(choice.client, {
      choice: isKnown ? choice : unsure,
      places: new Map(kept),
    });
  }

  #exchange(exchange: Exchange): void {
    const { client, steps, outcome, rebalanced } = exchange;
    const consumer = this.#consumers.get(client) ?? fresh();
    this.#consumers.set(client, consumer);
    this.exchanges.push(exchange);
    const { choice, places } = consumer;
    const subscription = choice?.type === 'subscribe' ? choice : undefined;
    const mayMove = (log: string) => rebalanced?.includes(log) ?? subscription !== undefined;
    if (subscription && !subscription.keepsPlace) places.clear();
    for (const log of places.keys()) if (mayMove(log)) places.delete(log);
    for (const step of steps) {
      if (step.type === 'send') {
        // What a transaction was told holds only if it commits.
        const offset = outcome === 'ok' ? step.offset : undefined;
        const producer = steps.length > 1 ? `${client}, in #${exchange.invoked},` : undefined;
        const { log, value } = step;
        this.#add(exchange, {
          type: 'append',
          log,
          values: [value],
          acks: 'all',
          offset,
          producer,
        });
        continue;
      }
      this.choices.set(exchange, choice);
      for (const [log, records] of Object.entries(step.records ?? {})) {
        if (records.length === 0) continue;
        this.#read(exchange, log, records, places.get(log));
        if (!mayMove(log)) places.set(log, { next: records.at(-1)![0] + 1, by: exchange });
      }
    }
    // A client may or may not go back to read again what an aborted transaction took.
    if (outcome !== 'ok') places.clear();
  }

  #read(exchange: Exchange, log: string, records: readonly SeenRecord[], place?: Place): void {
    const from = place?.next ?? records[0]![0];
    const read = this.#add(exchange, { type: 'read', log, from, records });
    if (place) this.#forerunners.set(read, place.by);
  }

  #add(origin: Exchange, request: Request): Operation {
    const { client, invoked, completed, invokedMs, outcome } = origin;
    const operation = Object.assign(request, { client, invoked, completed, invokedMs, outcome });
    this.operations.push(operation);
    this.#origins.set(operation, origin);
    return operation;
  }
}
