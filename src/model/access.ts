/** Who is calling, and the one way from a listener to a broker's operations. */
import type { AclOperation } from './access-operations.ts';
import type { Result } from './errors.ts';
import type { Uuid } from './ids.ts';
import type { Operations } from './operations.ts';

/** What a listener has found out about the other end. */
export interface Caller {
  /** As ACLs and `super.users` write it: `User:alice`, or `User:CN=app,O=shop` for a certificate. */
  readonly principal: string;
  /** Its IP address, with no port or brackets. */
  readonly host: string;
  /** From the `StoredCredential` that it proved. It loses every right when that user is deleted. */
  readonly userId?: Uuid | undefined;
}

export const USER_PREFIX = 'User:';

export const principalOf = (user: string): string => USER_PREFIX + user;

/** Whoever calls through a listener that does not authenticate. */
export const ANONYMOUS = principalOf('ANONYMOUS');

export const scramMechanisms = {
  'SCRAM-SHA-256': { hash: 'sha256', keyBytes: 32 },
  'SCRAM-SHA-512': { hash: 'sha512', keyBytes: 64 },
} as const;

export type ScramMechanism = keyof typeof scramMechanisms;

/** What RFC 5802 has a server keep in place of a password. */
export interface ScramCredential {
  readonly mechanism: ScramMechanism;
  readonly salt: Uint8Array;
  readonly iterations: number;
  readonly storedKey: Uint8Array;
  readonly serverKey: Uint8Array;
}

/** It is replaced whole, never altered, so a password that matched this object still does. */
export interface StoredCredential extends ScramCredential {
  /** It outlasts a change of password. A later user of the same name has another. */
  readonly userId: Uuid;
}

/** For a coordinator, which acts for a caller that another node has let in. */
export interface TopicRights {
  /** Rises whenever `permitsOnTopic` may have other answers. */
  readonly version: number;
  permitsOnTopic(caller: Caller, operation: AclOperation, name: string): boolean;
}

/** All that a listener holds of its broker. */
export interface Gatekeeper {
  /** The operations, as far as this caller may use them. It is cheap enough to ask at every call. */
  operationsFor(caller: Caller): Operations;
  /**
   * One for each mechanism that the user has, and none for an unknown user. While this node's
   * metadata may be out of date it waits, and then fails with a retriable error.
   */
  findCredentials(user: string, timeoutMs: number): Promise<Result<readonly StoredCredential[]>>;
  /** The same objects at once, however old this node's metadata is. Not for a first login. */
  knownCredentials(user: string): readonly StoredCredential[];
  /** For a name with no stored salt. It is the same on every node, and no caller can work it out. */
  madeUpSalt(user: string, mechanism: ScramMechanism): Buffer;
  /**
   * Counts an authenticated connection against its user's quota, across this node's listeners.
   * Gives the function to call when it closes.
   */
  admitConnection(caller: Caller): Result<() => void>;
}
