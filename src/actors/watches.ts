import type { AnyActorRef, AnyMachineSnapshot, InspectionEvent, Subscription } from 'xstate';
import { failure, success, type Result } from '../model/errors.ts';
import type { ActorAddress, ActorStep } from '../model/inspection-operations.ts';
import type { Clock } from '../platform/ports.ts';
import { nameOfEvent, stateIdOf } from './statechart.ts';

/** A watch ends this long after it was last read. */
export const WATCH_LEASE_MS = 10_000;
const MAX_WATCHES = 64;
const MAX_STEPS = 100;

const keyOf = (address: ActorAddress) =>
  `${address.kind} ${'id' in address ? address.id : 'topicId' in address ? `${address.topicId}/${address.partition}` : ''}`;

export const stateOf = (actor: AnyActorRef): string =>
  stateIdOf((actor.getSnapshot() as AnyMachineSnapshot).value);

/** The last steps at one address, through however many actors come and go there. */
class Watch {
  readonly steps: { -readonly [Field in keyof ActorStep]: ActorStep[Field] }[] = [];
  endMs = 0;
  readonly #clock: Clock;
  /** The steps since the last change of state, by what they did. */
  readonly #repeatable = new Map<string, Watch['steps'][number]>();
  #actor: AnyActorRef | undefined;
  #subscription: Subscription | undefined;
  #path: string[] = [];
  #actions: string[] = [];

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  follow(actor: AnyActorRef | undefined): void {
    if (actor === this.#actor) return;
    this.#subscription?.unsubscribe();
    this.#actor = actor;
    this.#path = actor ? [stateOf(actor)] : [];
    this.#actions = [];
    this.#subscription = actor?.system.inspect((event) => this.#see(event));
  }

  #see(seen: InspectionEvent): void {
    if (seen.actorRef !== this.#actor) return;
    if (seen.type === '@xstate.action' && !seen.action.type.startsWith('xstate.')) {
      this.#actions.push(seen.action.type);
    }
    if (seen.type !== '@xstate.microstep' && seen.type !== '@xstate.snapshot') return;
    const state = stateIdOf((seen.snapshot as AnyMachineSnapshot).value);
    if (state !== this.#path.at(-1)) this.#path.push(state);
    if (seen.type === '@xstate.microstep') return;
    this.#note(nameOfEvent(seen.event.type), this.#path, this.#actions);
    this.#path = [state];
    this.#actions = [];
  }

  #note(event: string, path: string[], actions: string[]): void {
    const timeMs = this.#clock.now();
    const key = [event, ...path, ...actions].join();
    const like = this.#repeatable.get(key);
    if (like) return void Object.assign(like, { count: like.count + 1, timeMs });
    const number = (this.steps.at(-1)?.number ?? 0) + 1;
    const step = { number, event, path, actions, count: 1, timeMs };
    if (this.steps.push(step) > MAX_STEPS) this.steps.shift();
    if (path.length > 1 || this.#repeatable.size === MAX_STEPS) this.#repeatable.clear();
    if (path.length === 1) this.#repeatable.set(key, step);
  }
}

/** The actors that somebody is looking at. The others have no observer, and no timer runs for them. */
export class ActorWatches {
  readonly #clock: Clock;
  readonly #watches = new Map<string, Watch>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** For actors that may be born and gone again between two reads. */
  created(kind: 'group' | 'transaction', id: string, actor: AnyActorRef): void {
    if (this.#watches.size > 0) this.#watches.get(keyOf({ kind, id }))?.follow(actor);
  }

  read(address: ActorAddress, actor: AnyActorRef | undefined): Result<readonly ActorStep[]> {
    const key = keyOf(address);
    const watch = this.#watches.get(key) ?? this.#begin(key);
    if (!watch)
      return failure('OVERLOADED', `${MAX_WATCHES} actors of this node are being watched already.`);
    watch.endMs = this.#clock.monotonicMs() + WATCH_LEASE_MS;
    watch.follow(actor);
    return success(watch.steps);
  }

  tick(): void {
    for (const [key, watch] of this.#watches) {
      if (watch.endMs > this.#clock.monotonicMs()) continue;
      watch.follow(undefined);
      this.#watches.delete(key);
    }
  }

  #begin(key: string): Watch | undefined {
    if (this.#watches.size < MAX_WATCHES) this.#watches.set(key, new Watch(this.#clock));
    return this.#watches.get(key);
  }
}
