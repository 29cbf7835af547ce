import type { Client, CommittedOffset } from '../client/index.ts';
import type { KeelsonError } from '../model/errors.ts';

/** Where a partition's copy is, and how far it reaches. Undefined if it is not being mirrored. */
export type Locate = (
  topic: string,
  partition: number,
) => { readonly name: string; readonly copiedOffset: number } | undefined;

const keyOf = ({ topic, partition }: CommittedOffset) => `${topic}/${partition}`;

/** Gives a group on the target the offsets that it has on the source, as far as the copy reaches. */
export class GroupOffsets {
  readonly #source: Client;
  readonly #target: Client;
  readonly #group: string;
  /** For each partition: the source's offset, and what the target was then given. */
  readonly #last = new Map<string, { readonly source: number; readonly target: number }>();

  constructor(source: Client, target: Client, group: string) {
    this.#source = source;
    this.#target = target;
    this.#group = group;
  }

  /** Says whether the group has offsets in what is mirrored, and no members on the target. */
  async sync(locate: Locate, signal: AbortSignal): Promise<boolean> {
    const offsets = await this.#source.committedOffsets(this.#group, { signal });
    const steps = offsets.flatMap((from) => {
      const copy = locate(from.topic, from.partition);
      if (!copy) return [];
      const to = { ...from, topic: copy.name, offset: Math.min(from.offset, copy.copiedOffset) };
      const last = this.#last.get(keyOf(from));
      const isRewind = from.offset < (last?.source ?? 0);
      return [{ from, to, isRewind, isNews: isRewind || to.offset !== last?.target }];
    });
    try {
      // A group that has moved to the target is ahead there. Only a rewind at the source takes it back.
      for (const onlyForward of [true, false]) {
        const news = steps.filter(({ isNews, isRewind }) => isNews && isRewind !== onlyForward);
        const committed = news.map(({ to }) => to);
        if (news.length > 0)
          await this.#target.commitOffsets(this.#group, committed, { onlyForward, signal });
      }
    } catch (error) {
      if ((error as KeelsonError).code === 'UNKNOWN_MEMBER') return false;
      throw error;
    }
    for (const { from, to } of steps)
      this.#last.set(keyOf(from), { source: from.offset, target: to.offset });
    return steps.length > 0;
  }
}
