import { commandCodecs, envelopes, type CommandKind } from '../../groups/commands.ts';
import { describe, summarize } from '../../groups/descriptions.ts';
import { unknownGroup, type Group } from '../../groups/group.ts';
import { success, type Reply } from '../../model/errors.ts';
import type { OffsetTransaction, TopicPartition } from '../../model/group-operations.ts';
import type { Uuid } from '../../model/ids.ts';
import { isMarker } from '../../model/markers.ts';
import type { Coordinator, Seat } from '../coordinator/seat.ts';
import { Charts, type GroupMachine } from './charts.ts';
import { Desk, type Call } from './desk.ts';
import { Fetches } from './fetches.ts';
import { deposed } from './members.ts';

/** Has the transaction's coordinator vouch for a write. It succeeds at a moment when that holds. */
export type Admit = (
  write: TopicPartition & OffsetTransaction,
  deadlineMs: number,
  reply: Reply<void>,
) => void;

type AnyCall = { [Kind in CommandKind]: Call<Kind> }[CommandKind];

/** In offsets. A group's chart counts as a hundred. */
const SWEEP_WORK_PER_TICK = 20_000;
const WORK_PER_GROUP = 100;

function callOf<Kind extends CommandKind>(
  type: Kind,
  request: Uint8Array,
  deadlineMs: number,
  reply: Reply<Buffer>,
): Call<Kind> {
  const codecs = commandCodecs[type];
  return {
    type,
    request: codecs.request.decode(request),
    deadlineMs,
    reply: (result) => reply(result.ok ? success(codecs.answer.encode(result.value)) : result),
  };
}

/** Coordinates the groups of one partition of `__consumer_offsets`. */
export class GroupCoordinator implements Coordinator {
  readonly #seat: Seat;
  readonly #admit: Admit;
  readonly #desk: Desk;
  readonly #charts: Charts;
  readonly #fetches: Fetches;
  /** As last seen, since most changes to a topic leave its partitions as they are. */
  readonly #partitionCounts = new Map<Uuid, number>();
  #sweep: Iterator<Group, undefined> | undefined;
  #nextSweepMs = 0;
  /** From `activate` to `close`. */
  #mayWrite = false;
  #rightsVersion = 0;

  constructor(seat: Seat, machine: GroupMachine, admit: Admit) {
    this.#seat = seat;
    this.#admit = admit;
    this.#desk = new Desk(seat, (groupId) => this.#stalled(groupId));
    this.#charts = new Charts(seat, this.#desk, machine);
    this.#fetches = new Fetches(seat, this.#desk, this.#charts.groups);
  }

  replay(batch: Buffer): void {
    for (const group of this.#charts.replay(batch)) {
      if (this.#mayWrite) this.#charts.soon(group, 'advance');
      else this.#charts.restIfIdle(group);
    }
    if (this.#fetches.isWaiting && isMarker(batch))
      this.#seat.clock.defer(() => this.#fetches.retry());
  }

  activate(): void {
    this.#mayWrite = true;
    for (const { id, partitions } of this.#seat.cluster.topicsById.values())
      this.#partitionCounts.set(id, partitions.length);
    this.#charts.soonAll('topicsChanged');
    this.#charts.soonAll('advance');
  }

  command(command: Buffer, deadlineMs: number, reply: Reply<Buffer>): void {
    const { kind, groupId, request } = envelopes.decode(command);
    const call = callOf(kind, request, deadlineMs, reply) as AnyCall;
    const charts = this.#charts;
    switch (call.type) {
      case 'fetch':
        return this.#fetches.take(groupId, call);
      case 'describe': {
        const group = charts.groups.get(groupId);
        if (!group?.exists) return this.#desk.answer(call, unknownGroup(groupId));
        return this.#desk.answer(
          call,
          success(describe(group, charts.stateOf(group), this.#seat.cluster)),
        );
      }
      case 'list': {
        const groups = [...charts.groups.values()].filter(({ exists }) => exists);
        return this.#desk.answer(
          call,
          success(groups.map((group) => summarize(group, charts.stateOf(group)))),
        );
      }
      case 'commit':
        return this.#commit(groupId, call);
      default:
        charts.send(groupId, call);
    }
  }

  tick(): void {
    // What a pattern matches follows its member's rights.
    const { version } = this.#seat.gatekeeper;
    if (version !== this.#rightsVersion) this.#charts.soonAll('topicsChanged');
    this.#rightsVersion = version;
    this.#charts.tick();
    this.#fetches.retry();
    this.#sweepSome();
  }

  topicsChanged(topicIds: readonly Uuid[]): void {
    let matters = false;
    for (const id of topicIds) {
      const count = this.#seat.cluster.topicsById.get(id)?.partitions.length;
      matters ||= count !== this.#partitionCounts.get(id);
      if (count === undefined) this.#partitionCounts.delete(id);
      else this.#partitionCounts.set(id, count);
    }
    if (matters) this.#charts.soonAll('topicsChanged');
  }

  findChart(groupId: string) {
    return this.#charts.find(groupId);
  }

  close(): void {
    this.#mayWrite = false;
    this.#charts.close();
    this.#fetches.close();
  }

  /** The member is checked after the transaction, in the same step as the write. */
  #commit(groupId: string, call: Call<'commit'>): void {
    const { transaction } = call.request;
    if (!transaction) return void this.#charts.send(groupId, call);
    const { topicId, partition } = this.#seat;
    this.#admit({ ...transaction, topicId, partition }, call.deadlineMs, (admitted) => {
      if (!this.#mayWrite) call.reply(deposed);
      else if (admitted.ok) this.#charts.send(groupId, call);
      else call.reply(admitted);
    });
  }

  #stalled(groupId: string): void {
    this.#seat.logger.debug('group.write-stalled', { group: groupId });
    if (this.#mayWrite) this.#charts.send(groupId, { type: 'abandon' });
  }

  #sweepSome(): void {
    const { uptime, settings } = this.#seat;
    if (!this.#sweep && uptime.nowMs >= this.#nextSweepMs) {
      this.#sweep = this.#charts.groups.values();
      this.#nextSweepMs = uptime.nowMs + settings['offsets.retention.check.interval.ms'];
    }
    for (let work = 0; this.#sweep && work < SWEEP_WORK_PER_TICK;) {
      const group = this.#sweep.next().value;
      if (!group) return void (this.#sweep = undefined);
      work += WORK_PER_GROUP + group.offsets.committed.size;
      this.#charts.send(group.id, { type: 'sweep' });
    }
  }
}
