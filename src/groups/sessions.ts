import type { Member } from './records.ts';

interface Session {
  heardMs: number;
  processingDeadlineMs: number;
  /** The revocation that is being timed, and since when. */
  revocationEpoch: number;
  revokedMs: number;
}

export type Lapse = 'session' | 'processing' | 'revocation';

/**
 * The deadlines of one group's members. They are not in the log: a new coordinator starts them
 * afresh, so that nobody lapses because of a failover.
 */
export class Sessions {
  readonly #uptime: { readonly nowMs: number };
  readonly #sessions = new Map<string, Session>();

  constructor(uptime: { readonly nowMs: number }) {
    this.#uptime = uptime;
  }

  heard(memberId: string, processingTimeoutMs?: number): void {
    const session = this.#sessionOf(memberId);
    session.heardMs = this.#uptime.nowMs;
    if (processingTimeoutMs === undefined) return;
    session.processingDeadlineMs =
      processingTimeoutMs > 0 ? session.heardMs + processingTimeoutMs : Infinity;
  }

  forget(memberId: string): void {
    this.#sessions.delete(memberId);
  }

  /** To be called every tick, since it also notices when a revocation has begun. */
  lapseOf(memberId: string, member: Member): Lapse | undefined {
    const { nowMs } = this.#uptime;
    const session = this.#sessionOf(memberId);
    if (nowMs - session.heardMs > member.sessionTimeoutMs) return 'session';
    if (!member.isAway && nowMs > session.processingDeadlineMs) return 'processing';
    if (member.revoking.length === 0) return undefined;
    if (session.revocationEpoch !== member.revocationEpoch) {
      session.revocationEpoch = member.revocationEpoch;
      session.revokedMs = nowMs;
    }
    return nowMs - session.revokedMs > member.rebalanceTimeoutMs ? 'revocation' : undefined;
  }

  #sessionOf(memberId: string): Session {
    let session = this.#sessions.get(memberId);
    if (!session) {
      session = {
        heardMs: this.#uptime.nowMs,
        processingDeadlineMs: Infinity,
        revocationEpoch: -1,
        revokedMs: 0,
      };
      this.#sessions.set(memberId, session);
    }
    return session;
  }
}
