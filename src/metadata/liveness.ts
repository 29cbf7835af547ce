/** What an active controller has heard from the brokers. It is never stored. */

interface Session {
  heardAtMs: number;
  metadataOffset: number;
  /** How often it was fenced in quick succession, and when last. */
  strikes: number;
  fencedAtMs: number;
}

const FIRST_PENALTY_MS = 500;
const MAX_PENALTY_MS = 8000;
const FORGIVEN_AFTER_MS = 30_000;

export class Liveness {
  readonly #sessions = new Map<number, Session>();

  /** Starts afresh, for a broker that has just registered or a controller that has just begun. */
  begin(nodeId: number, heardAtMs: number): void {
    this.#sessions.set(nodeId, { heardAtMs, metadataOffset: 0, strikes: 0, fencedAtMs: -Infinity });
  }

  heard(nodeId: number, metadataOffset: number, nowMs: number): void {
    Object.assign(this.#session(nodeId), { heardAtMs: nowMs, metadataOffset });
  }

  silentMs(nodeId: number, nowMs: number): number {
    return nowMs - this.#session(nodeId).heardAtMs;
  }

  metadataOffset(nodeId: number): number {
    return this.#session(nodeId).metadataOffset;
  }

  fenced(nodeId: number, nowMs: number): void {
    const session = this.#session(nodeId);
    session.strikes = nowMs - session.fencedAtMs < FORGIVEN_AFTER_MS ? session.strikes + 1 : 0;
    session.fencedAtMs = nowMs;
  }

  /** A broker that comes and goes waits longer each time, so that it cannot keep moving leaders. */
  mayReturn(nodeId: number, nowMs: number): boolean {
    const { strikes, fencedAtMs } = this.#session(nodeId);
    const penaltyMs = Math.min(MAX_PENALTY_MS, FIRST_PENALTY_MS * (2 ** strikes - 1));
    return nowMs - fencedAtMs >= penaltyMs;
  }

  #session(nodeId: number): Session {
    return this.#sessions.get(nodeId)!;
  }
}
