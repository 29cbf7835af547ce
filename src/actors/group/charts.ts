import { createActor, type ActorRefFrom } from 'xstate';
import { Group } from '../../groups/group.ts';
import { decodeGroupRecord, type GroupRecord } from '../../groups/records.ts';
import { NO_PRODUCER_ID, producerIdOf } from '../../model/batch-header.ts';
import type { GroupState } from '../../model/group-operations.ts';
import { decodeMarker, isMarker, isTransactional } from '../../model/markers.ts';
import { decodeBatch } from '../../model/records.ts';
import type { Seat } from '../coordinator/seat.ts';
import type { GroupEvent, Reminder } from './context.ts';
import type { Desk } from './desk.ts';
import type { groupMachine } from './machine.ts';
import { hasDeadlineDue } from './members.ts';

export type GroupMachine = typeof groupMachine;

const REMINDERS_PER_TURN = 200;

function eventOf(record: GroupRecord): GroupEvent | undefined {
  if (record.kind === 'offset') return undefined;
  if (record.kind === 'milestone') return { type: record.value?.event ?? 'deleted' };
  const isRemoval = record.kind === 'member' && !record.value;
  return isRemoval ? { type: 'memberRemoved', memberId: record.id } : { type: 'memberChanged' };
}

/** The groups of one seat. Each has a running chart, but for empty ones, which rest as their records. */
export class Charts {
  readonly groups = new Map<string, Group>();
  readonly #seat: Seat;
  readonly #desk: Desk;
  readonly #machine: GroupMachine;
  readonly #actors = new Map<Group, ActorRefFrom<GroupMachine>>();
  /** The groups in which each producer's open transaction has offsets. */
  readonly #transactions = new Map<number, Set<Group>>();
  readonly #reminders = { topicsChanged: new Set<Group>(), advance: new Set<Group>() };
  #isReminding = false;

  constructor(seat: Seat, desk: Desk, machine: GroupMachine) {
    this.#seat = seat;
    this.#desk = desk;
    this.#machine = machine;
  }

  /** The one way in which groups change, live and on load. Gives those whose charts it told. */
  replay(batch: Buffer): Set<Group> {
    const told = new Set<Group>();
    if (isMarker(batch)) {
      this.#endTransaction(batch);
      return told;
    }
    const producerId = isTransactional(batch) ? producerIdOf(batch) : NO_PRODUCER_ID;
    const events: [Group, GroupEvent][] = [];
    for (const record of decodeBatch(batch).map(decodeGroupRecord)) {
      const group = this.#groupOf(record.groupId);
      group.apply(record, producerId);
      const event = eventOf(record);
      if (event) events.push([group, event]);
      else if (!record.value) this.#dropIfVoid(group);
      if (producerId === NO_PRODUCER_ID) continue;
      this.#transactions.set(
        producerId,
        (this.#transactions.get(producerId) ?? new Set()).add(group),
      );
    }
    // A batch takes effect as a whole, so no chart acts on half of one.
    for (const [{ id }, event] of events) told.add(this.send(id, event));
    return told;
  }

  send(groupId: string, event: GroupEvent): Group {
    const group = this.#groupOf(groupId);
    (this.#actors.get(group) ?? this.#start(group)).send(event);
    return group;
  }

  stateOf(group: Group): GroupState {
    const [meta] = Object.values(this.#actors.get(group)?.getSnapshot().getMeta() ?? {});
    return meta?.name ?? 'Empty';
  }

  find(groupId: string): ActorRefFrom<GroupMachine> | 'empty' | undefined {
    const group = this.groups.get(groupId);
    return group && (this.#actors.get(group) ?? 'empty');
  }

  soon(group: Group, type: Reminder): void {
    this.#reminders[type].add(group);
    this.#remindLater();
  }

  soonAll(type: Reminder): void {
    for (const group of this.#actors.keys()) this.soon(group, type);
  }

  tick(): void {
    for (const [group, actor] of this.#actors) {
      const snapshot = actor.getSnapshot();
      if (snapshot.hasTag('calm') && !hasDeadlineDue(snapshot.context)) continue;
      actor.send({ type: 'tick' });
      this.restIfIdle(group);
    }
  }

  /** Never from within the chart's own step, when events that move it on may still be queued. */
  restIfIdle(group: Group): void {
    const actor = this.#actors.get(group);
    const snapshot = actor?.getSnapshot();
    if (snapshot?.value !== 'empty' || snapshot.context.promised.size > 0) return;
    actor!.stop();
    this.#actors.delete(group);
    this.#dropIfVoid(group);
  }

  close(): void {
    for (const actor of this.#actors.values()) {
      actor.send({ type: 'abandon' });
      actor.stop();
    }
    this.#actors.clear();
  }

  #groupOf(groupId: string): Group {
    let group = this.groups.get(groupId);
    if (!group) this.groups.set(groupId, (group = new Group(groupId)));
    return group;
  }

  #start(group: Group): ActorRefFrom<GroupMachine> {
    const soon = (type: Reminder) => this.soon(group, type);
    const input = { seat: this.#seat, desk: this.#desk, group, soon };
    const actor = createActor(this.#machine, { input, clock: this.#seat.clock });
    actor.subscribe({ error: this.#seat.fail });
    this.#actors.set(group, actor);
    this.#seat.watches.created('group', group.id, actor);
    return actor.start();
  }

  #dropIfVoid(group: Group): void {
    const isInUse = group.exists || this.#actors.has(group);
    if (!isInUse && this.groups.get(group.id) === group) this.groups.delete(group.id);
  }

  #endTransaction(batch: Buffer): void {
    const marker = decodeMarker(batch);
    if (!marker) return;
    const { id } = marker.producer;
    for (const group of this.#transactions.get(id) ?? []) {
      group.offsets.endTransaction(id, marker.commit);
      this.#dropIfVoid(group);
    }
    this.#transactions.delete(id);
  }

  #remindLater(): void {
    if (this.#isReminding) return;
    this.#isReminding = true;
    this.#seat.clock.defer(() => {
      this.#isReminding = false;
      for (const type of ['topicsChanged', 'advance'] as const) {
        const groups = this.#reminders[type];
        let left = Math.min(groups.size, REMINDERS_PER_TURN);
        for (const group of groups) {
          if (left-- === 0) break;
          groups.delete(group);
          this.#actors.get(group)?.send({ type });
        }
        if (groups.size > 0) this.#remindLater();
      }
    });
  }
}
