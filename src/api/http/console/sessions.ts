import { randomBytes } from 'node:crypto';

const SESSION_MS = 12 * 60 * 60 * 1000;
const MAX_SESSIONS = 10_000;
/** So that a script that signs in for every call ends only its own user's sessions. */
const MAX_SESSIONS_PER_USER = 100;

/**
 * Lets a browser keep a random token in place of a password. A token stands for the credentials that
 * opened it, and those are checked at every call, so a new password or a deleted user ends it.
 */
export class Sessions {
  /** Oldest first. */
  readonly #byToken = new Map<
    string,
    { principal: string; authorization: string; endMs: number }
  >();

  open(principal: string, authorization: string, nowMs: number): string {
    const own = [...this.#byToken].filter(([, session]) => session.principal === principal);
    if (own.length >= MAX_SESSIONS_PER_USER) this.close(own[0]![0]);
    for (const [token, { endMs }] of this.#byToken) {
      if (endMs > nowMs && this.#byToken.size < MAX_SESSIONS) break;
      this.close(token);
    }
    const token = randomBytes(32).toString('base64url');
    this.#byToken.set(token, { principal, authorization, endMs: nowMs + SESSION_MS });
    return token;
  }

  authorizationOf(token: string, nowMs: number): string | undefined {
    const session = this.#byToken.get(token);
    return session && session.endMs > nowMs ? session.authorization : undefined;
  }

  close(token: string): void {
    this.#byToken.delete(token);
  }
}
