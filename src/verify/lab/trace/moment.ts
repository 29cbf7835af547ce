/** What a trace says of the cluster at one of its steps. This runs in the browser too. */
import type { Actor, ActorState, Batch, Trace } from './trace.ts';

export type ActorAt = Actor & ActorState;

export interface Cell {
  readonly offset: number;
  readonly text: string;
  readonly batch: Batch;
  /** Of a record, by the markers that follow it in this replica's log. */
  readonly standing: 'plain' | 'open' | 'committed' | 'aborted' | 'marker';
}

/** By index in `trace.actors`. One that has yet to start is undefined. */
export function actorsAt({ actors, steps }: Trace, step: number): (ActorAt | undefined)[] {
  const found: (ActorAt | undefined)[] = actors.map(() => undefined);
  for (let at = 0; at <= step; at++) {
    for (const [index, fields] of steps[at]?.changes ?? []) {
      const actor = (found[index] ??= { ...actors[index]!, state: '', previous: '', event: '' });
      Object.assign(actor, fields);
    }
  }
  return found;
}

/** The records of a replica's log, in order. */
export function cellsOf({ batches }: Trace, { tip = -1, startOffset = 0 }: ActorState): Cell[] {
  const cells: Cell[] = [];
  const nextMarker = new Map<number | undefined, 'committed' | 'aborted'>();
  for (let batch = batches[tip]; batch; batch = batches[batch.previous]) {
    const { role, producer } = batch;
    let standing: Cell['standing'] = 'plain';
    if (role === 'transactional') standing = nextMarker.get(producer?.id) ?? 'open';
    else if (role) {
      standing = 'marker';
      nextMarker.set(producer?.id, role === 'commit' ? 'committed' : 'aborted');
    }
    for (const [offset, text] of batch.records.toReversed()) {
      if (offset >= startOffset) cells.push({ offset, text, batch, standing });
    }
  }
  return cells.reverse();
}

/** What a reader of this replica gets at each isolation level. */
export function visibleIn(cells: readonly Cell[], replica: ActorState) {
  const { highWatermark = 0, lastStableOffset = 0 } = replica;
  const uncommitted = cells.filter(
    (one) => one.offset < highWatermark && one.standing !== 'marker',
  );
  const committed = uncommitted.filter(
    ({ offset, standing }) => offset < lastStableOffset && standing !== 'aborted',
  );
  return { uncommitted, committed };
}

/** Of the replicas that take themselves for the leader, the one in the latest epoch. */
export function leaderAmong<Replica extends ActorAt>(
  replicas: readonly Replica[],
): Replica | undefined {
  return replicas
    .filter(({ state }) => state.startsWith('leader'))
    .sort((left, right) => right.leaderEpoch! - left.leaderEpoch!)[0];
}

/** Each group's offset in a log, by the records of `__consumer_offsets`, and any that awaits a marker. */
export function offsetsIn(cells: readonly Cell[], log: string) {
  const groups = new Map<string, { committed?: number; pending?: number }>();
  for (const { batch, standing } of cells) {
    for (const { group, offset } of batch.commits?.filter((one) => one.log === log) ?? []) {
      if (standing === 'open') groups.set(group, { ...groups.get(group), pending: offset });
      else if (standing !== 'aborted') groups.set(group, { committed: offset });
    }
  }
  return groups;
}
