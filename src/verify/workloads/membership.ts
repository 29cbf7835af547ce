/** What one member holds and has consumed, as the history is told of it. */
import type { Received } from '../../api/grpc/contract.ts';
import type { Operation } from '../history.ts';
import { SESSION_MS, type Life } from './lives.ts';
import { logOf, seenRecords, type ReadRecord, type Target } from './records.ts';

export const GROUP = 'group';
export const INPUT = 'input';

export type Delivery = Pick<Received<'Poll', 'response'>, 'assignment' | 'partitions'>;

/** How a life joins the group. Some lineages are static members, whose successors take over. */
export const joiningOptions = (life: Life) => ({
  group: GROUP,
  topics: [INPUT],
  instanceId: life.lineage.endsWith('A') ? life.lineage : undefined,
  assignor: life.random.pick(['range', 'roundrobin', 'sticky'] as const),
  sessionTimeoutMs: SESSION_MS,
  processingTimeoutMs: 2 * SESSION_MS,
});

/** The logs of the input, added partitions included. */
export const inputLog = (targets: readonly Target[], partition: number): string =>
  logOf({ ...targets.find(({ topic }) => topic === INPUT)!, partition });

export class Membership {
  /** By partition: the next offset to read. A revoked one stays until it is released. */
  readonly positions = new Map<number, number>();
  readonly #life: Life;
  readonly #targets: readonly Target[];
  readonly #owned = new Map<number, Operation>();
  #claim = { member: '', epoch: 0 };

  constructor(life: Life, targets: readonly Target[]) {
    this.#life = life;
    this.#targets = targets;
  }

  /** Follows a response of `Poll` or `Consume`, as a stub does when it takes its cursor. */
  take({ assignment, partitions }: Delivery): void {
    if (assignment) {
      const { memberId, epoch, lapsed, revoked } = assignment;
      if (lapsed || memberId !== this.#claim.member) this.lose();
      this.identify(memberId, epoch);
      const names = (list: readonly { partition: number }[], partition: number) =>
        list.some((one) => one.partition === partition);
      for (const partition of this.positions.keys()) {
        if (names(assignment.partitions, partition)) continue;
        this.disown(partition);
        if (!names(revoked, partition)) this.positions.delete(partition);
      }
      for (const { partition, offset } of assignment.partitions) this.own(partition, offset);
    }
    for (const { partition, records, nextOffset } of partitions) {
      this.consume(partition, records);
      this.positions.set(partition, nextOffset);
    }
  }

  identify(member: string, epoch: number): void {
    this.#claim = { member, epoch };
  }

  own(partition: number, offset?: number): void {
    if (this.#owned.has(partition)) return;
    const { history, name } = this.#life;
    const request = { type: 'own', ...this.#about(partition), ...this.#claim, offset } as const;
    this.#owned.set(partition, history.invoke(name, request));
    if (offset === undefined) this.positions.delete(partition);
    else this.positions.set(partition, offset);
  }

  disown(partition: number): void {
    const ownership = this.#owned.get(partition);
    if (ownership) this.#life.history.end(ownership);
    this.#owned.delete(partition);
  }

  /** Forgets what was revoked, which a stub does with its next request. */
  release(): void {
    for (const partition of this.positions.keys()) {
      if (!this.#owned.has(partition)) this.positions.delete(partition);
    }
  }

  lose(): void {
    for (const partition of this.#owned.keys()) this.disown(partition);
    this.release();
  }

  consume(partition: number, records: readonly ReadRecord[]): void {
    if (records.length === 0) return;
    const { history, name } = this.#life;
    const from = this.positions.get(partition) ?? records[0]!.offset;
    const operation = history.invoke(name, { type: 'consume', ...this.#about(partition), from });
    history.succeed(operation, { records: seenRecords(records) });
    this.positions.set(partition, records.at(-1)!.offset + 1);
  }

  /** Notes that the position in each of these partitions is being committed. */
  beginCommit(partitions: Iterable<number> = this.positions.keys()): Operation[] {
    return [...partitions].map((partition) => this.#noteCommit(partition, this.#claim));
  }

  /** Notes that the client may commit these positions by itself, at any time. */
  allowCommit(partitions: readonly number[]): void {
    for (const partition of partitions) this.#noteCommit(partition, {});
  }

  #noteCommit(partition: number, claim: { member?: string; epoch?: number }): Operation {
    const { history, name } = this.#life;
    const offset = this.positions.get(partition)!;
    return history.invoke(name, { type: 'commit', ...this.#about(partition), ...claim, offset });
  }

  #about(partition: number) {
    return { group: GROUP, log: inputLog(this.#targets, partition) };
  }
}
