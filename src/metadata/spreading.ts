import type { ClusterView } from '../model/cluster.ts';
import { failure, type Failure } from '../model/errors.ts';
import type { NodeSettings } from '../model/settings.ts';
import { TICK_MS, type Uptime } from '../model/uptime.ts';
import type { Liveness } from './liveness.ts';

interface Change {
  readonly offset: number;
  readonly isDeletion: boolean;
  readonly answer: (doubt?: Failure) => void;
}

const interrupted = failure(
  'NOT_CONTROLLER',
  'The controller changed before every broker had learnt of the change.',
  'unknown',
);

/**
 * Holds the answer to a committed topic change until the brokers know of it, so that a write through
 * any node, right after, finds the topic as the change left it. A deletion also waits for a fenced
 * broker that may be running, until that must have noticed its isolation and stopped taking writes.
 */
export class Spreading {
  readonly #cluster: ClusterView;
  readonly #liveness: Liveness;
  readonly #uptime: Uptime;
  readonly #patienceMs: number;
  readonly #waiting: (Change & { readonly atMs: number })[] = [];
  #isClosed = false;

  constructor(cluster: ClusterView, liveness: Liveness, uptime: Uptime, settings: NodeSettings) {
    this.#cluster = cluster;
    this.#liveness = liveness;
    this.#uptime = uptime;
    // A deposed controller that is cut off with the broker keeps it company for a fetch timeout.
    this.#patienceMs =
      settings['controller.quorum.fetch.timeout.ms'] +
      settings['broker.session.timeout.ms'] +
      settings['broker.heartbeat.interval.ms'] +
      2 * TICK_MS;
  }

  add(change: Change): void {
    this.#waiting.push({ ...change, atMs: this.#uptime.nowMs });
    if (this.#isClosed) this.answerWhatIsDue();
  }

  answerWhatIsDue(): void {
    if (this.#waiting.length === 0) return;
    const { nowMs } = this.#uptime;
    // How far the slowest has got, of the live brokers and of all that may be running.
    let [liveOffset, runningOffset] = [Infinity, Infinity];
    for (const { id, fenced } of this.#cluster.brokers.values()) {
      if (fenced && this.#liveness.silentMs(id, nowMs) >= this.#patienceMs) continue;
      const offset = this.#liveness.metadataOffset(id);
      runningOffset = Math.min(runningOffset, offset);
      if (!fenced) liveOffset = Math.min(liveOffset, offset);
    }
    for (const change of this.#waiting.splice(0)) {
      const hasTime = nowMs - change.atMs < this.#patienceMs;
      const isMissed = (change.isDeletion ? runningOffset : liveOffset) < change.offset;
      if (!hasTime || !isMissed) change.answer();
      else if (!this.#isClosed) this.#waiting.push(change);
      else change.answer(change.isDeletion ? interrupted : undefined);
    }
  }

  /** A controller that leaves office answers at once. Only a deletion is not yet a success. */
  close(): void {
    this.#isClosed = true;
    this.answerWhatIsDue();
  }
}
