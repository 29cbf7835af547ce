/** Plans the moves that reach a goal. Each step moves as few replicas as it can. */
import { takesReplicas, targetOf, type ClusterView, type TopicState } from '../model/cluster.ts';
import { failure, success, type Result } from '../model/errors.ts';
import type { PlacementGoal, PlannedMove } from '../model/placement-operations.ts';
import { unknownBroker } from './broker-rules.ts';
import { balanceLeaders } from './leader-balancing.ts';
import { unknownTopic } from './topic-rules.ts';

/** How many replicas each broker has. */
class Load extends Map<number, number> {
  of(id: number): number {
    return this.get(id) ?? 0;
  }

  add(id: number, count: number): void {
    this.set(id, this.of(id) + count);
  }
}

interface Draft extends PlannedMove {
  to: number[];
  readonly isr: readonly number[];
  /** Shared by the partitions of its topic. */
  readonly topicLoad: Load;
}

/** It yields after each partition that it looks at, so that the caller can run it in slices. */
export function* planMoves(
  cluster: ClusterView,
  goal: PlacementGoal,
): Generator<void, Result<PlannedMove[]>> {
  const stranger = goal.without?.find((id) => !cluster.brokers.has(id));
  if (stranger !== undefined) return unknownBroker(stranger);
  const names = new Set(goal.topics ?? cluster.topicsByName.keys());
  const missing = [...names].find((name) => !cluster.topicsByName.has(name));
  if (missing !== undefined) return unknownTopic(missing);

  const layout = new Layout(cluster, goal.without ?? []);
  const drafts = [...names].flatMap((name) => layout.add(cluster.topicsByName.get(name)!));
  // A rebalance of some topics evens those alone. Any other plan minds what the brokers hold in all.
  for (const topic of goal.balance ? [] : cluster.topicsByName.values()) {
    if (!names.has(topic.name)) yield void layout.add(topic);
  }
  for (const draft of drafts) {
    const count = goal.replicaCount ?? draft.to.length;
    if (count < 1 || count > layout.open.length) {
      const message = `${draft.topic}/${draft.partition} cannot have ${count} replicas: it needs at least 1, and ${layout.open.length} of the brokers would be left to take them. Add a broker, or lower the topic’s replica count.`;
      return failure('INVALID_REPLICATION_FACTOR', message);
    }
    yield layout.fit(draft, count);
  }
  if (goal.balance) {
    for (const draft of drafts) yield layout.spreadOverRacks(draft);
    yield* layout.balanceReplicas(drafts);
    yield* balanceLeaders(drafts, layout.roomy);
  }
  return success(
    drafts
      .filter(({ from, to }) => String(from) !== String(to))
      .map(({ topic, partition, from, to }) => ({ topic, partition, from, to })),
  );
}

const least = (ids: readonly number[], compare: (a: number, b: number) => number) =>
  ids.reduce<number | undefined>(
    (a, b) => (a === undefined || compare(b, a) < 0 ? b : a),
    undefined,
  );

class Layout {
  /** The brokers that take replicas. Those that are down keep theirs, and are the last to get more. */
  readonly open: number[];
  readonly live: number[];
  /** A move to a full disk would never end. */
  readonly roomy: number[];
  /** A broker with no rack is one by itself. */
  readonly #racks = new Map<number, string | number>();
  readonly #load = new Load();

  constructor({ brokers }: ClusterView, without: readonly number[]) {
    const open = [...brokers.values()]
      .filter((broker) => takesReplicas(broker) && !without.includes(broker.id))
      .sort((a, b) => a.id - b.id);
    this.open = open.map(({ id }) => id);
    this.live = open.filter(({ fenced }) => !fenced).map(({ id }) => id);
    this.roomy = this.live.filter((id) => !brokers.get(id)!.isFull);
    for (const { id, rack } of brokers.values()) this.#racks.set(id, rack || id);
  }

  add({ name, partitions }: TopicState): Draft[] {
    const topicLoad = new Load();
    return partitions.map((state, partition) => {
      const from = targetOf(state);
      const draft = { topic: name, partition, from, to: [...from], isr: state.isr, topicLoad };
      for (const id of from) this.#count(draft, id, 1);
      return draft;
    });
  }

  /** Gives it that many replicas, all on open brokers. */
  fit(draft: Draft, count: number): void {
    const isOpen = (id: number) => Number(this.open.includes(id));
    const isInSync = (id: number) => Number(draft.isr.includes(id) && this.live.includes(id));
    while (draft.to.length > count) {
      const spare = least(
        draft.to.toReversed(),
        (a, b) => isOpen(a) - isOpen(b) || isInSync(a) - isInSync(b) || this.#compare(draft, b, a),
      )!;
      draft.to = draft.to.filter((id) => id !== spare);
      this.#count(draft, spare, -1);
    }
    for (let slot = 0; slot < count; slot++) {
      const old = draft.to[slot];
      if (old !== undefined && isOpen(old)) continue;
      this.#place(
        draft,
        slot,
        this.#best(draft, this.roomy, old) ?? this.#best(draft, this.open, old)!,
      );
    }
  }

  spreadOverRacks(draft: Draft): void {
    for (let slot = draft.to.length - 1; slot >= 0; slot--) {
      const old = draft.to[slot]!;
      const crowd = this.#inRack(draft, old, old);
      const best = crowd > 0 ? this.#best(draft, this.roomy, old) : undefined;
      if (best !== undefined && this.#inRack(draft, best, old) < crowd)
        this.#place(draft, slot, best);
    }
  }

  /**
   * Only those above the average give, and only those below it take, for as long as that helps. A move
   * that also evens its own topic comes first, since topics differ far more than their partitions do.
   */
  *balanceReplicas(drafts: readonly Draft[]): Generator<void> {
    const mean = this.live.reduce((sum, id) => sum + this.#load.of(id), 0) / this.live.length;
    const [low, high] = [Math.floor(mean), Math.ceil(mean)];
    for (const [above, below] of [
      [high, low],
      [high, high],
      [low, low],
      [0, Infinity],
    ] as const) {
      for (const topicGap of [2, 1, -Infinity]) {
        for (let hasMoved = true; hasMoved;) {
          hasMoved = false;
          for (const draft of drafts) {
            hasMoved = this.#shift(draft, above, below, topicGap) || hasMoved;
            yield;
          }
        }
      }
    }
  }

  /** Moves one replica to an emptier broker, if the racks allow it. */
  #shift(draft: Draft, above: number, below: number, topicGap: number): boolean {
    const load = this.#load;
    for (const old of draft.to.toReversed().sort((a, b) => load.of(b) - load.of(a))) {
      if (load.of(old) <= above || !this.live.includes(old)) continue;
      const takers = this.roomy.filter(
        (id) =>
          load.of(id) < Math.min(below, load.of(old) - 1) &&
          draft.topicLoad.of(old) - draft.topicLoad.of(id) >= topicGap &&
          this.#inRack(draft, id, old) <= this.#inRack(draft, old, old),
      );
      const best = this.#best(draft, takers, old);
      if (best === undefined) continue;
      this.#place(draft, draft.to.indexOf(old), best);
      return true;
    }
    return false;
  }

  #best(draft: Draft, among: readonly number[], replaced: number | undefined) {
    const free = among.filter((id) => !draft.to.includes(id));
    return least(free, (a, b) => this.#compare(draft, a, b, replaced));
  }

  /** Negative if `a` is the better place for a replica. */
  #compare(draft: Draft, a: number, b: number, replaced?: number): number {
    return (
      this.#inRack(draft, a, replaced) - this.#inRack(draft, b, replaced) ||
      draft.topicLoad.of(a) - draft.topicLoad.of(b) ||
      this.#load.of(a) - this.#load.of(b)
    );
  }

  #inRack({ to }: Draft, id: number, ignored: number | undefined): number {
    const rack = this.#racks.get(id);
    return to.filter((other) => other !== ignored && this.#racks.get(other) === rack).length;
  }

  #place(draft: Draft, slot: number, id: number): void {
    const old = draft.to[slot];
    if (old !== undefined) this.#count(draft, old, -1);
    draft.to[slot] = id;
    this.#count(draft, id, 1);
  }

  #count(draft: Draft, id: number, change: number): void {
    this.#load.add(id, change);
    draft.topicLoad.add(id, change);
  }
}
