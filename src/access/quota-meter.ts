import { USER_PREFIX, type Caller } from '../model/access.ts';
import {
  DEFAULT_ENTITY,
  keyOfEntity,
  type ByteRate,
  type QuotaEntity,
  type QuotaKey,
} from '../model/access-operations.ts';
import { failure, success, type Result } from '../model/errors.ts';
import { quote } from '../model/ids.ts';
import type { Clock } from '../platform/ports.ts';
import type { AccessImage } from './image.ts';
import { keepIn } from './keep-in.ts';

/** A caller that has been idle may send this much time's worth at once. */
const BURST_MS = 1000;
const MAX_BUCKETS = 20_000;
/** No quota names a longer one, so such ids are told apart only this far. */
const MAX_CLIENT_ID_LENGTH = 257;

interface Bucket {
  /** Below zero, it is a debt. */
  bytes: number;
  filledMs: number;
}

interface Limit {
  readonly value: number;
  /** Callers with the same one share the limit. */
  readonly sharers: string;
  readonly buckets: Map<string, Bucket>;
}

export const userOf = ({ principal }: Caller): string => principal.slice(USER_PREFIX.length);

/** What callers have used of their quotas on this node. */
export class QuotaMeter {
  readonly #image: AccessImage;
  readonly #clock: Clock;
  readonly #userBuckets = new Map<string, Bucket>();
  /** Apart, since callers make up client ids, and could so have their users' debts forgotten. */
  readonly #clientBuckets = new Map<string, Bucket>();
  readonly #connections = new Map<string, number>();
  /** By key, user and client id, for one version of the image. */
  readonly #limits = new Map<string, Limit | undefined>();
  #version = -1;

  constructor(image: AccessImage, clock: Clock) {
    this.#image = image;
    this.#clock = clock;
  }

  charge(caller: Caller, rate: ByteRate, clientId: string, bytes: number): number {
    if (this.#image.quotas.size === 0) return 0;
    const limit = this.#limitOf(rate, userOf(caller), clientId.slice(0, MAX_CLIENT_ID_LENGTH));
    if (!limit) return 0;
    const nowMs = this.#clock.monotonicMs();
    const bytesPerMs = limit.value / 1000;
    const bucket =
      limit.buckets.get(limit.sharers) ??
      keepIn(limit.buckets, MAX_BUCKETS, limit.sharers, { bytes: Infinity, filledMs: nowMs });
    const earned = bucket.bytes + (nowMs - bucket.filledMs) * bytesPerMs;
    bucket.bytes = Math.min(earned, BURST_MS * bytesPerMs) - bytes;
    bucket.filledMs = nowMs;
    return bucket.bytes < 0 ? Math.ceil(-bucket.bytes / bytesPerMs) : 0;
  }

  /** Connections are counted with no quota too, so that one that is set later takes them in. */
  admitConnection(caller: Caller): Result<() => void> {
    const user = userOf(caller);
    const count = this.#connections.get(user) ?? 0;
    const limit = this.#limitOf('max_connections', user, '')?.value ?? Infinity;
    if (count >= limit) {
      const message = `User ${quote(user)} has ${count} connections to this node, and its max_connections is ${limit}.`;
      return failure('QUOTA_EXCEEDED', message);
    }
    this.#connections.set(user, count + 1);
    let isOpen = true;
    return success(() => {
      if (!isOpen) return;
      isOpen = false;
      const left = this.#connections.get(user)! - 1;
      if (left > 0) this.#connections.set(user, left);
      else this.#connections.delete(user);
    });
  }

  #limitOf(key: QuotaKey, user: string, clientId: string): Limit | undefined {
    if (this.#version !== this.#image.version) this.#limits.clear();
    this.#version = this.#image.version;
    const asker = `${key} ${user.length} ${user}${clientId}`;
    if (this.#limits.has(asker)) return this.#limits.get(asker);
    return keepIn(this.#limits, MAX_BUCKETS, asker, this.#findLimit(key, user, clientId));
  }

  /** Kafka's order: the user counts before the client id, and a name before a default. */
  #findLimit(key: QuotaKey, user: string, clientId: string): Limit | undefined {
    for (const userPart of [user, DEFAULT_ENTITY, undefined]) {
      for (const clientPart of [clientId, DEFAULT_ENTITY, undefined]) {
        const entity: QuotaEntity = { user: userPart, clientId: clientPart };
        const value = this.#image.quotas.get(keyOfEntity(entity))?.limits[key];
        if (value === undefined) continue;
        const sharers = keyOfEntity({
          user: userPart === undefined ? undefined : user,
          clientId: clientPart === undefined ? undefined : clientId,
        });
        const buckets = clientPart === undefined ? this.#userBuckets : this.#clientBuckets;
        return { value, sharers: key + sharers, buckets };
      }
    }
    return undefined;
  }
}
