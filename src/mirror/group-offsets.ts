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
  /** The source's, as they were at the last sync. */
  readonly #lastOffsets = new Map<string, number>();

  constructor(source: Client, target: Client, group: string) {
    this.#source = source;
    this.#target = target;
    this.#group = group;
  }

  /** Says whether the group has offsets in what is mirrored, and the target did not refuse them. */
  async sync(locate: Locate, signal: AbortSignal): Promise<boolean> {
    const offsets = await this.#source.committedOffsets(this.#group, { signal });
    const steps = offsets.flatMap((from) => {
      const copy = locate(from.topic, from.partition);
      if (!copy) return [];
      const to = { ...from, topic: copy.name, offset: Math.min(from.offset, copy.copiedOffset) };
      return [{ from, to, last: this.#lastOffsets.get(keyOf(from)) }];
    });
    if (steps.length === 0) return false;

    // These are read each time, since they expire there, and go with a topic that is made anew.
    const held = await this.#target.committedOffsets(this.#group, { signal });
    const heldOffsets = new Map(held.map((each) => [keyOf(each), each.offset]));
    const heldFor = (to: CommittedOffset) => heldOffsets.get(keyOf(to)) ?? -1;
    const behind = steps.filter(({ to }) => heldFor(to) < to.offset);
    const ahead = steps.filter(({ from, to }) => heldFor(to) > from.offset);
    // One that is ahead has either moved to the target, or been rewound at the source.
    const hasStayed =
      ahead.some(({ last }) => last === undefined) &&
      (await this.#target.describeGroup(this.#group, { signal })).epoch === 0;
    const rewound = ahead.filter(({ from, last }) =>
      last === undefined ? hasStayed : from.offset < last,
    );
    try {
      await this.#commit(behind, { onlyForward: true, signal });
      await this.#commit(rewound, { onlyForward: false, signal });
    } catch (error) {
      if ((error as KeelsonError).code === 'UNKNOWN_MEMBER') return false;
      throw error;
    }
    for (const { from } of steps) this.#lastOffsets.set(keyOf(from), from.offset);
    return true;
  }

  async #commit(
    steps: readonly { to: CommittedOffset }[],
    options: { onlyForward: boolean; signal: AbortSignal },
  ): Promise<void> {
    const offsets = steps.map(({ to }) => to);
    if (offsets.length > 0) await this.#target.commitOffsets(this.#group, offsets, options);
  }
}
