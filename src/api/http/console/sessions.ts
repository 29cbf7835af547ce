import { randomBytes } from 'node:crypto';

const SESSION_MS = 12 * 60 * 60 * 1000;
const MAX_SESSIONS = 10_000;

/**
 * Lets a browser keep a random token in place of a password. A token stands for the credentials that
 * opened it, and those are checked at every call, so a new password or a deleted user ends it.
 */
export class Sessions {
  /** Oldest first. */
  readonly #byToken = new Map<string, { authorization: string; endMs: number }>();

  open(authorization: string, nowMs: number): string {
    for (const [token, { endMs }] of this.#byToken) {
      if (endMs > nowMs && this.#byToken.size < MAX_SESSIONS) break;
      this.close(token);
    }
    const token = randomBytes(32).toString('base64url');
    this.#byToken.set(token, { authorization, endMs: nowMs + SESSION_MS });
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
