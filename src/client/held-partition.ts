import type { TopicPartition } from './inputs.ts';

export const keyOf = ({ topic, partition }: TopicPartition): string => `${partition} ${topic}`;

export const nameOf = ({ topic, partition }: TopicPartition): TopicPartition => ({
  topic,
  partition,
});

/**
 * Where a consumer stands in a partition, from one grant until its end. These offsets are the
 * authority, and the node only follows them, so no race with a seek can make the consumer skip.
 */
export class HeldPartition implements TopicPartition {
  readonly topic: string;
  readonly topicId: string;
  readonly partition: number;
  /** The next offset to hand out. */
  position: number;
  /** The offset after what has been fetched. */
  fetchedOffset: number;
  /** Rises whenever what has been fetched becomes void. */
  generation = 0;
  /** The node's responses reflect the last seek once it has handled this many requests. */
  seekRequest = 0;
  isPaused = false;
  /** The first record that was handed out in the request for records numbered `round`. */
  unfinishedOffset = 0;
  round = -1;
  /** Whether the application has moved it since the last record was handed out. */
  wasSought = false;
  /** The lowest record that was handed out and is not yet committed. */
  uncommittedOffset: number | undefined;
  /** What this consumer last committed. */
  committedOffset: number | undefined;
  /** Counts the seeks since the last commit, after which the next may go back. */
  seekCount = 0;

  constructor({ topic, topicId, partition }: TopicPartition & { topicId: string }, offset: number) {
    this.topic = topic;
    this.topicId = topicId;
    this.partition = partition;
    this.position = this.fetchedOffset = offset;
  }

  /** Voids what has been fetched. */
  moveTo(offset: number): void {
    this.position = this.fetchedOffset = offset;
    this.generation++;
  }

  /** The application’s own move. It may still be at work on the records that it has. */
  seek(offset: number): void {
    this.moveTo(offset);
    this.wasSought = true;
    this.seekCount++;
  }

  handOut(offset: number, round: number): void {
    if (this.round !== round) this.unfinishedOffset = offset;
    this.round = round;
    this.wasSought = false;
    this.uncommittedOffset = Math.min(this.uncommittedOffset ?? offset, offset);
    this.position = offset + 1;
  }

  /** The application has finished with every record that it got before this round. */
  finishedOffset(round: number): number {
    return this.round === round ? Math.min(this.unfinishedOffset, this.position) : this.position;
  }

  /** `seekCount` is as it was when the commit was asked for. */
  committed(offset: number, seekCount: number): void {
    if (this.seekCount === seekCount) this.seekCount = 0;
    this.committedOffset = offset;
    if (this.uncommittedOffset !== undefined) {
      this.uncommittedOffset = offset < this.position ? offset : undefined;
    }
  }
}
