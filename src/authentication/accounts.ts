/** Whose password is being proved: a stored user's, the admin's, or that of nobody. */
import { createHmac, pbkdf2, randomBytes, timingSafeEqual } from 'node:crypto';
import { promisify } from 'node:util';
import { credentialFromSalted, MIN_ITERATIONS } from '../model/access-credentials.ts';
import {
  scramMechanisms,
  type Gatekeeper,
  type ScramCredential,
  type ScramMechanism,
} from '../model/access.ts';
import { success, type Result } from '../model/errors.ts';
import type { Uuid } from '../model/ids.ts';

export interface Account {
  readonly user: string;
  readonly userId?: Uuid;
  readonly credential: ScramCredential;
  /** For an unknown user. The credential then matches no password. */
  readonly isMadeUp?: true;
  /** False once its password has been changed, or the user deleted. */
  stands(): boolean;
}

export interface Admin {
  readonly user: string;
  readonly password: () => string;
}

type Salting = Pick<ScramCredential, 'mechanism' | 'salt' | 'iterations'>;

const LOOKUP_TIMEOUT_MS = 5000;

export class Accounts {
  readonly #gatekeeper: Promise<Gatekeeper>;
  readonly #admin: Admin | undefined;
  readonly #adminKeys = new Map<ScramMechanism, { from: string; made: Promise<ScramCredential> }>();
  /** A digest of the password that matched. It goes when the credential is replaced or deleted. */
  readonly #matched = new WeakMap<ScramCredential, Buffer>();
  readonly #digestKey = randomBytes(32);
  #lastHashing: Promise<unknown> = Promise.resolve();

  constructor(gatekeeper: Promise<Gatekeeper>, admin: Admin | undefined) {
    this.#gatekeeper = gatekeeper;
    this.#admin = admin;
  }

  isAdmin(user: string): boolean {
    return user === this.#admin?.user;
  }

  /** With no mechanism, the one that was set last. The admin is found even with no quorum. */
  async find(user: string, mechanism?: ScramMechanism): Promise<Result<Account>> {
    const gatekeeper = await this.#gatekeeper;
    const saltingOf = (of: ScramMechanism = 'SCRAM-SHA-512') => ({
      mechanism: of,
      salt: gatekeeper.madeUpSalt(user, of),
      iterations: MIN_ITERATIONS,
    });
    if (user === this.#admin?.user)
      return success(await this.#adminAccount(this.#admin, saltingOf(mechanism)));

    const found = await gatekeeper.findCredentials(user, LOOKUP_TIMEOUT_MS);
    if (!found.ok) return found;
    const credential = found.value.findLast(
      (each) => each.mechanism === (mechanism ?? each.mechanism),
    );
    // Made for a known user too, so that both take as long, and only now that the metadata is current.
    const salting = saltingOf(mechanism);
    if (!credential) {
      const key = randomBytes(scramMechanisms[salting.mechanism].keyBytes);
      const madeUp = { ...salting, storedKey: key, serverKey: key };
      return success({ user, credential: madeUp, isMadeUp: true, stands: () => false });
    }
    const { userId, storedKey } = credential;
    const stands = () =>
      gatekeeper
        .knownCredentials(user)
        .some((each) => each.userId === userId && Buffer.compare(each.storedKey, storedKey) === 0);
    return success({ user, userId, credential, stands });
  }

  async hasPassword({ credential }: Account, password: string): Promise<boolean> {
    const digest = createHmac('sha256', this.#digestKey).update(password).digest();
    const matched = this.#matched.get(credential);
    if (matched && timingSafeEqual(matched, digest)) return true;
    const { storedKey } = await this.#hash(credential, password);
    if (!timingSafeEqual(storedKey, credential.storedKey)) return false;
    this.#matched.set(credential, digest);
    return true;
  }

  async #adminAccount({ user, password: current }: Admin, salting: Salting): Promise<Account> {
    const password = current();
    const from = `${String(salting.salt)} ${password}`;
    let keys = this.#adminKeys.get(salting.mechanism);
    if (keys?.from !== from) {
      keys = { from, made: this.#hash(salting, password) };
      this.#adminKeys.set(salting.mechanism, keys);
    }
    return { user, credential: await keys.made, stands: () => current() === password };
  }

  /** One at a time, and off the event loop: the pool's other threads are for the disk. */
  #hash(salting: Salting, password: string): Promise<ScramCredential> {
    const { hash, keyBytes } = scramMechanisms[salting.mechanism];
    const salted = this.#lastHashing.then(() =>
      promisify(pbkdf2)(password, salting.salt, salting.iterations, keyBytes, hash),
    );
    this.#lastHashing = salted.catch(() => {});
    return salted.then((key) => credentialFromSalted(salting, key));
  }
}
