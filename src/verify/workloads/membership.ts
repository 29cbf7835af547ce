/** What one member holds and has consumed, as the history is told of it. */
import type { Received } from '../../api/grpc/contract.ts';
import { KeelsonError } from '../../model/errors.ts';
import type { Operation } from '../history.ts';
import { SESSION_MS, type Life } from './lives.ts';
import { logOf, seenRecords, type ReadRecord, type Target } from './records.ts';

export const GROUP = 'group';
export const INPUT = 'input';

type Delivery = Pick<Received<'Poll', 'response'>, 'assignment' | 'partitions'>;

/** How a life joins the group. Some lineages are static members, whose successors take over. */
export const joiningOptions = (life: Life) => ({
  group: life.scoped(GROUP),
  topics: [life.scoped(INPUT)],
  instanceId: life.lineage.includes('A') ? life.lineage : undefined,
  assignor: life.random.pick(['range', 'roundrobin', 'sticky'] as const),
  sessionTimeoutMs: SESSION_MS,
  processingTimeoutMs: 2 * SESSION_MS,
});

export class Membership {
  /** By partition: the next offset to read, once it is known. */
  readonly positions = new Map<number, number>();
  readonly #life: Life;
  readonly #targets: readonly Target[];
  readonly #owned = new Map<number, Operation>();
  /** Those that it has consumed from since it last began to commit them. */
  readonly #moved = new Set<number>();
  #revoked: readonly number[] = [];
  #asked: number;

  constructor(life: Life, targets: readonly Target[]) {
    this.#life = life;
    this.#targets = targets;
    this.#asked = life.history.position;
  }

  get owned(): number[] {
    return [...this.#owned.keys()];
  }

  /** A call begins, and whatever the member hears from now on comes from that call or a later one. */
  ask(): void {
    this.#asked = this.#life.history.position;
  }

  /** Follows a response of `Poll` or `Consume`, as a stub does when it takes its cursor. */
  take({ assignment, partitions }: Delivery): void {
    if (assignment) {
      this.#revoked = assignment.revoked.map(({ partition }) => partition);
      const granted = assignment.partitions.map(({ partition }) => partition);
      this.keepOnly(assignment.lapsed ? [] : [...granted, ...this.#revoked]);
      for (const { partition, offset } of assignment.partitions) this.own(partition, offset);
    }
    for (const { partition, records } of partitions) this.consume(partition, records);
  }

  own(partition: number, start?: number | null): void {
    const offset = start ?? undefined;
    if (offset !== undefined && !this.positions.has(partition))
      this.positions.set(partition, offset);
    if (this.#owned.has(partition)) return;
    const { history, name } = this.#life;
    const request = { ...this.#about(partition), asked: this.#asked, offset };
    this.#owned.set(partition, history.invoke(name, { type: 'own', ...request }));
  }

  keepOnly(partitions: readonly number[]): void {
    this.disown(this.owned.filter((partition) => !partitions.includes(partition)));
  }

  disown(partitions = this.owned): void {
    for (const partition of partitions) {
      const ownership = this.#owned.get(partition);
      if (ownership) this.#life.history.end(ownership);
      for (const kept of [this.#owned, this.positions, this.#moved]) kept.delete(partition);
    }
  }

  /** Lets go of what was revoked, which a stub does with its next request. */
  release(): void {
    this.disown([...this.#revoked]);
    this.#revoked = [];
  }

  consume(partition: number, records: readonly ReadRecord[]): void {
    if (records.length === 0) return;
    const { history, name } = this.#life;
    const from = this.positions.get(partition) ?? records[0]!.offset;
    const operation = history.invoke(name, { type: 'consume', ...this.#about(partition), from });
    history.succeed(operation, { records: seenRecords(records) });
    this.positions.set(partition, records.at(-1)!.offset + 1);
    this.#moved.add(partition);
  }

  /** Notes that what it has consumed is being committed, or from now on may be. */
  beginCommit(epoch?: number): Operation<'commit'>[] {
    const { history, name } = this.#life;
    const moved = [...this.#moved];
    this.#moved.clear();
    if (moved.length > 0) this.#life.announceCommit();
    return moved.map((partition) => {
      const offset = this.positions.get(partition)!;
      return history.invoke(name, { type: 'commit', ...this.#about(partition), offset, epoch });
    });
  }

  /** A commit that fails leaves its partitions to the next. */
  async commit(send: () => Promise<unknown>, epoch?: number): Promise<void> {
    if (this.#moved.size > 0) await this.#life.dawdle();
    const moved = [...this.#moved];
    if (moved.length === 0) return;
    if (!((await this.#life.settle(this.beginCommit(epoch), send())) instanceof KeelsonError))
      return;
    for (const partition of moved) if (this.positions.has(partition)) this.#moved.add(partition);
  }

  #about(partition: number) {
    const input = this.#life.partitionsOf(this.#targets, INPUT)[0]!;
    return { group: GROUP, log: logOf({ ...input, partition }) };
  }
}
