import { createActor, type ActorRefFrom } from 'xstate';
import { endOffsetOf } from '../../model/batch-header.ts';
import { failure, success, type Reply, type Result } from '../../model/errors.ts';
import { quote } from '../../model/ids.ts';
import { answers, commands, type Answer } from '../../transactions/commands.ts';
import type { Command, Description } from '../../transactions/commands.ts';
import { decodeEntries, type TransactionRecord } from '../../transactions/records.ts';
import { complete, outdate } from '../../transactions/steps.ts';
import type { Coordinator, Seat } from '../coordinator/seat.ts';
import { Desk } from './desk.ts';
import type { Request, TransactionHost } from './events.ts';
import type { transactionMachine } from './machine.ts';

type Machine = typeof transactionMachine;

interface Stored {
  readonly record: TransactionRecord;
  readonly endOffset: number;
  /** When it was written, by the node's uptime, so that a jump of the wall clock expires nothing. */
  readonly writtenMs: number;
}

interface Awake {
  readonly desk: Desk;
  readonly actor: ActorRefFrom<Machine>;
}

const MAX_EXPIRIES_PER_TICK = 200;

const isOpen = ({ state }: Pick<Description, 'state'>) => /^(Ongoing|Prepare)/.test(state);

/** The transactional ids of one partition of `__transaction_state`. Those in use have a chart. */
export class TransactionCoordinator implements Coordinator {
  readonly #seat: Seat;
  readonly #machine: Machine;
  readonly #host: TransactionHost;
  /** In the order of their last records. */
  readonly #stored = new Map<string, Stored>();
  readonly #awake = new Map<string, Awake>();

  constructor(seat: Seat, machine: Machine, host: TransactionHost) {
    this.#seat = seat;
    this.#machine = machine;
    this.#host = host;
  }

  replay(batch: Buffer): void {
    const { clock, uptime } = this.#seat;
    const endOffset = endOffsetOf(batch);
    for (const { transactionalId, record } of decodeEntries(batch)) {
      this.#stored.delete(transactionalId);
      if (record) {
        const writtenMs = uptime.nowMs - Math.max(0, clock.now() - record.updatedMs);
        this.#stored.set(transactionalId, { record, endOffset, writtenMs });
      }
      const awake = this.#awake.get(transactionalId);
      if (awake) show(awake, record, endOffset);
    }
  }

  activate(): void {
    this.#outdateBeforeLoss();
    const unsettled = [...this.#stored].filter(([, { record }]) => isOpen(record));
    for (const [transactionalId] of unsettled) this.#wake(transactionalId);
  }

  command(bytes: Buffer, deadlineMs: number, encoded: Reply<Buffer>): void {
    const command = commands.decode(bytes);
    const reply: Reply<Partial<Answer>> = (result) =>
      encoded(result.ok ? success(answers.encode(result.value)) : result);
    if (command.kind === 'describe' || command.kind === 'list') {
      const result = command.kind === 'list' ? this.#list(command) : this.#read(command);
      return this.#seat.log.whenCertain(deadlineMs, (why) => reply(why ?? result));
    }
    const request = { type: command.kind, command, deadlineMs, reply } as Request;
    this.#wake(command.transactionalId).post(request);
  }

  tick(): void {
    for (const { desk } of this.#awake.values()) desk.tick();
    const { uptime, settings, log } = this.#seat;
    const beforeMs = uptime.nowMs - settings['transactional.id.expiration.ms'];
    let count = 0;
    for (const [transactionalId, { writtenMs }] of this.#stored) {
      if (writtenMs >= beforeMs || ++count > MAX_EXPIRIES_PER_TICK || log.refusal) return;
      this.#wake(transactionalId).post({ type: 'expire' });
    }
  }

  /** The markers of a deleted topic are skipped when they are due. */
  topicsChanged(): void {}

  findChart(transactionalId: string) {
    const state = this.#stored.get(transactionalId)?.record.state;
    const resting = state && `idle.${state[0]!.toLowerCase()}${state.slice(1)}`;
    return this.#awake.get(transactionalId)?.actor ?? resting;
  }

  close(): void {
    for (const { desk } of this.#awake.values()) desk.close();
  }

  /**
   * An id whose last record lies before something that a recovery gave up may have had a later one.
   * This waits for the end of the replay, since that may have stood at the damage when it was given up.
   */
  #outdateBeforeLoss(): void {
    const { cluster, topicId, partition } = this.#seat;
    const recovery = cluster.topicsById.get(topicId)?.partitions[partition]?.recovery;
    if (!recovery) return;
    const lossOffset = recovery.abandoned.reduce(
      (last, { baseOffset }) => Math.max(last, baseOffset),
      recovery.resumeOffset,
    );
    for (const [transactionalId, stored] of this.#stored) {
      if (stored.endOffset > lossOffset) return;
      this.#stored.set(transactionalId, { ...stored, record: outdate(stored.record) });
    }
  }

  #wake(transactionalId: string): Desk {
    const known = this.#awake.get(transactionalId);
    if (known) return known.desk;
    const seat = this.#seat;
    const desk: Desk = new Desk({
      transactionalId,
      seat,
      host: this.#host,
      deliver: (event) => actor.send(event),
      rest: () => this.#awake.delete(transactionalId),
    });
    const actor = createActor(this.#machine, { input: desk, clock: seat.clock });
    actor.subscribe({ error: seat.fail });
    seat.watches.created('transaction', transactionalId, actor);
    const awake = { desk, actor: actor.start() };
    this.#awake.set(transactionalId, awake);
    const stored = this.#stored.get(transactionalId);
    if (stored) show(awake, stored.record, stored.endOffset);
    return desk;
  }

  #read({ transactionalId }: Command<'describe'>): Result<Partial<Answer>> {
    if (this.#stored.has(transactionalId))
      return success({ descriptions: [this.#describe(transactionalId)] });
    const message = `No producer has the transactional id ${quote(transactionalId)}.`;
    return failure('UNKNOWN_TRANSACTIONAL_ID', message);
  }

  #list({ onlyOpen }: Command<'list'>): Result<Partial<Answer>> {
    const descriptions: Description[] = [];
    for (const [id, { record }] of this.#stored) {
      if (onlyOpen && !isOpen(record)) continue;
      // Its markers may all be written, which its record does not say yet.
      const description = this.#describe(id);
      if (!onlyOpen || isOpen(description)) descriptions.push(description);
    }
    return success({ descriptions });
  }

  #describe(transactionalId: string): Description {
    const { record } = this.#stored.get(transactionalId)!;
    const snapshot = this.#awake.get(transactionalId)?.actor.getSnapshot();
    const shown = snapshot?.matches({ idle: 'marked' }) ? complete(record) : record;
    const { state, producer, timeoutMs, startedMs, topics } = shown;
    return { transactionalId, state, producer, transactionTimeoutMs: timeoutMs, startedMs, topics };
  }
}

/** A record becomes an event of its id's chart. */
function show({ desk, actor }: Awake, record: TransactionRecord | undefined, endOffset: number) {
  desk.last = record;
  desk.endOffset = endOffset;
  actor.send({ type: record?.state ?? 'Dead' });
}
