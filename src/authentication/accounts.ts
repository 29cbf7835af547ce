/** Whose password is being proved: a stored user's, the admin's, or that of nobody. */
import { createHmac, pbkdf2, randomBytes, timingSafeEqual } from 'node:crypto';
import { promisify } from 'node:util';
import { credentialFromSalted, MIN_ITERATIONS, saltFrom } from '../model/access-credentials.ts';
import {
  ANONYMOUS,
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
  /** For an unknown user it is made up, and matches no password. */
  readonly credential: ScramCredential;
  /** What has become of it since it was found. */
  standing(): 'current' | 'passwordChanged' | 'deleted';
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

  /** With no mechanism, any of the user's will do. The admin is found even with no quorum. */
  async find(user: string, mechanism?: ScramMechanism): Promise<Result<Account>> {
    const gatekeeper = await this.#gatekeeper;
    const salting = saltingOf(gatekeeper, user, mechanism ?? 'SCRAM-SHA-512');
    if (user === this.#admin?.user) return success(await this.#adminAccount(this.#admin, salting));

    const found = await gatekeeper.findCredentials(user, LOOKUP_TIMEOUT_MS);
    if (!found.ok) return found;
    const credential = found.value.find((each) => each.mechanism === (mechanism ?? each.mechanism));
    if (!credential) {
      const key = randomBytes(scramMechanisms[salting.mechanism].keyBytes);
      const madeUp = { ...salting, storedKey: key, serverKey: key };
      return success({ user, credential: madeUp, standing: () => 'deleted' });
    }
    const { userId, storedKey } = credential;
    const standing = () => {
      const own = gatekeeper.knownCredentials(user).filter((each) => each.userId === userId);
      if (own.length === 0) return 'deleted';
      const isKept = own.some((each) => Buffer.compare(each.storedKey, storedKey) === 0);
      return isKept ? 'current' : 'passwordChanged';
    };
    return success({ user, userId, credential, standing });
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
    // The admin cannot be deleted, so a new password is the only way to throw its holder out.
    const standing = () => (current() === password ? 'current' : 'deleted');
    return { user, credential: await keys.made, standing };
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

/** Like a stored salt, it is the same on every node and after every restart. */
function saltingOf(gatekeeper: Gatekeeper, user: string, mechanism: ScramMechanism): Salting {
  const { clusterId } = gatekeeper.operationsFor({ principal: ANONYMOUS, host: '' }).cluster;
  const seed = createHmac('sha256', clusterId).update(`${mechanism} ${user}`).digest();
  return { mechanism, salt: saltFrom(seed), iterations: MIN_ITERATIONS };
}
