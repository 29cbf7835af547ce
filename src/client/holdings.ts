import type { keelson } from '#generated/api';
import { errorFromWire, type Received } from '../api/grpc/contract.ts';
import { KeelsonError } from '../model/errors.ts';
import { quote } from '../model/ids.ts';
import { bytesOf, type ConsumeStream } from './consume-stream.ts';
import { OffsetGapError, PartitionError } from './consumer-errors.ts';
import type { FetchedRecords } from './fetched-records.ts';
import { HeldPartition, keyOf, nameOf } from './held-partition.ts';
import type { TopicPartition } from './inputs.ts';

type Response = Received<'Consume', 'response'>;

/** The partitions that a consumer holds, and what keeps the node's reading in step with them. */
export class Holdings {
  /** Of the assignment that is in force here. A later one may stand for a new member. */
  cursor = '';
  memberId: string | undefined;
  epoch: number | undefined;
  /** Whether a partition has gone while records of it were handed out and not committed. */
  hasForfeited = false;
  /** Whether an aborted transaction’s input has yet to be asked for again. */
  isRewound = false;
  readonly #stream: ConsumeStream;
  readonly #fetched: FetchedRecords<unknown, unknown>;
  readonly #partitions = new Map<string, HeldPartition>();
  #lastSteeringRequest = 0;

  constructor(stream: ConsumeStream, fetched: FetchedRecords<unknown, unknown>) {
    this.#stream = stream;
    this.#fetched = fetched;
  }

  get all(): HeldPartition[] {
    return [...this.#partitions.values()];
  }

  find(name: TopicPartition): HeldPartition | undefined {
    return this.#partitions.get(keyOf(name));
  }

  get(name: TopicPartition): HeldPartition {
    const held = this.find(name);
    if (held) return held;
    const message = `This consumer does not hold partition ${name.partition} of ${quote(name.topic)}.`;
    throw new KeelsonError('STALE_MEMBER_EPOCH', message);
  }

  /** Of those that the assignment takes away, the ones that can still be committed, and the rest. */
  leaving({ partitions, revoked, lapsed }: keelson.v1.Assignment) {
    const topicIds = new Map(partitions.map((each) => [keyOf(each), each.topicId]));
    const revoking = new Set(lapsed ? [] : revoked.map(keyOf));
    const leaving = this.all.filter((held) => lapsed || topicIds.get(keyOf(held)) !== held.topicId);
    return {
      revoked: leaving.filter((held) => revoking.has(keyOf(held))),
      lost: leaving.filter((held) => !revoking.has(keyOf(held))),
    };
  }

  drop(partitions: readonly HeldPartition[]): void {
    for (const held of partitions) {
      held.generation++;
      this.hasForfeited ||= held.uncommittedOffset !== undefined;
      this.#partitions.delete(keyOf(held));
    }
    // The node would remember a pause until the partition's next grant.
    const resume = partitions.filter(({ isPaused }) => isPaused).map(nameOf);
    if (resume.length > 0) this.#stream.send({ resume });
  }

  /** Puts the assignment in force, once what it takes away is dropped. Returns what is new. */
  adopt({ cursor, handledRequests }: Response, assignment: keelson.v1.Assignment): HeldPartition[] {
    ({ memberId: this.memberId, epoch: this.epoch } = assignment);
    this.cursor = cursor;
    if (assignment.revoked.length > 0) this.#stream.send({ release: cursor });
    // What was meant for an earlier grant of a partition may yet reach the new one.
    const mayBeMisled = handledRequests < this.#lastSteeringRequest;
    const added: HeldPartition[] = [];
    const astray: HeldPartition[] = [];
    for (const granted of assignment.partitions) {
      // A predecessor's open transaction holds its offset, so it will be told again.
      if (granted.offset === null) continue;
      let held = this.find(granted);
      if (!held) {
        this.#partitions.set(keyOf(granted), (held = new HeldPartition(granted, granted.offset)));
        added.push(held);
      }
      if (mayBeMisled || held.isPaused || held.fetchedOffset !== granted.offset) astray.push(held);
    }
    this.#steer(astray);
    return added;
  }

  /** Keeps what follows on from each partition's fetched records, whenever it was read. */
  accept({ partitions, errors, handledRequests }: Response): void {
    const astray: HeldPartition[] = [];
    const reading = (name: TopicPartition, isInStep: (offset: number) => boolean) => {
      const held = this.find(name);
      if (!held || held.isPaused) return undefined;
      if (isInStep(held.fetchedOffset)) return held;
      if (handledRequests >= held.seekRequest) astray.push(held);
      return undefined;
    };
    for (const chunk of partitions) {
      const held = reading(chunk, (offset) => chunk.offset <= offset);
      if (held && chunk.nextOffset > held.fetchedOffset) {
        this.#fetched.add(held, chunk.batches as Buffer[], chunk.nextOffset);
      } else this.#stream.free(bytesOf(chunk.batches));
    }
    for (const stop of errors) {
      const held = reading(stop, (offset) => stop.offset === offset);
      if (held) this.#fetched.add(held, [], stop.offset, toError(stop));
    }
    this.#steer(astray);
  }

  seek(held: HeldPartition, offset: number): void {
    held.seek(offset);
    this.#steer([held]);
  }

  /** What was fetched of a paused partition is let go, or it would use up the others' credit. */
  setPaused(partitions: readonly HeldPartition[], isPaused: boolean): void {
    const changing = partitions.filter((held) => held.isPaused !== isPaused);
    for (const held of changing) {
      held.isPaused = isPaused;
      held.moveTo(held.position);
    }
    this.#steer(changing);
  }

  /** Goes back to the offset that `offsetOf` gives for each partition, if it gives one. */
  rewind(offsetOf: (held: HeldPartition) => number | undefined): void {
    const moving = this.all.filter((held) => offsetOf(held) !== undefined);
    for (const held of moving) held.moveTo(offsetOf(held)!);
    this.#steer(moving);
  }

  /** Tells the node where to read these, and whether to. */
  #steer(partitions: readonly HeldPartition[]): void {
    if (partitions.length === 0) return;
    this.#lastSteeringRequest = this.#stream.send({
      seek: partitions.map((held) => ({ ...nameOf(held), offset: held.fetchedOffset })),
      pause: partitions.filter(({ isPaused }) => isPaused).map(nameOf),
      resume: partitions.filter(({ isPaused }) => !isPaused).map(nameOf),
    });
    for (const held of partitions) held.seekRequest = this.#lastSteeringRequest;
  }
}

function toError(stop: keelson.v1.PartitionError): PartitionError {
  const { offset, startOffset } = stop;
  if (startOffset !== null && offset < startOffset) return new OffsetGapError(stop, startOffset);
  const { code, message } = errorFromWire(stop.error!);
  return new PartitionError(code, stop, message);
}
