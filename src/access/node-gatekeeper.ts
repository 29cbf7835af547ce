import { saltFor } from '../model/access-credentials.ts';
import {
  principalOf,
  type Caller,
  type Gatekeeper,
  type ScramMechanism,
  type TopicRights,
} from '../model/access.ts';
import type { AclOperation } from '../model/access-operations.ts';
import { splitPrincipals } from '../model/access-settings.ts';
import { success } from '../model/errors.ts';
import { authenticationIsOn, bootstrapAdmin } from '../model/listener-settings.ts';
import type { Operations } from '../model/operations.ts';
import type { NodeSettings } from '../model/settings.ts';
import type { Clock, Logger } from '../platform/ports.ts';
import { canonicalAddress } from '../model/access-acls.ts';
import { BoundedLog } from './bounded-log.ts';
import { DecisionCache } from './decision-cache.ts';
import { guard } from './guard.ts';
import { keepIn } from './keep-in.ts';
import { Lease } from './lease.ts';
import { QuotaMeter } from './quota-meter.ts';
import { Rights, type GuardedCluster, type Policy } from './rights.ts';

interface Options {
  readonly settings: NodeSettings;
  readonly image: GuardedCluster;
  readonly clock: Clock;
  readonly logger: Logger;
  /** The unguarded ones, which are built later. */
  readonly operations: () => Operations;
}

const MAX_CACHED_CALLERS = 4096;

/** A node's gatekeeper. While it enforces nothing, it hands out the operations as they are. */
export class NodeGatekeeper implements Gatekeeper, TopicRights {
  readonly meter: QuotaMeter;
  readonly #options: Options;
  readonly #isEnforcing: boolean;
  readonly #lease: Lease;
  readonly #policy: Policy;
  readonly #callers = new Map<string, { rights: Rights; operations?: Operations }>();

  constructor(options: Options) {
    const { settings, image, clock, logger } = options;
    const admin = bootstrapAdmin(settings);
    const superUsers = new Set(splitPrincipals(settings['super.users']));
    if (admin !== undefined) superUsers.add(principalOf(admin));
    const refresh = (timeoutMs: number) => options.operations().refreshCluster(timeoutMs);
    this.meter = new QuotaMeter(image.access, clock);
    this.#options = options;
    this.#isEnforcing = authenticationIsOn(settings) || settings['authorizer.class.name'] !== '';
    this.#lease = new Lease({ settings, clock, logger, refresh });
    this.#policy = {
      cluster: image,
      superUsers,
      allowsByDefault: settings['allow.everyone.if.no.acl.found'],
      lease: this.#lease,
      decisions: new DecisionCache(),
      refusals: new BoundedLog(clock, logger),
      logger,
    };
    // The first tick may come after the node is ready, and takes callers.
    if (this.#isEnforcing) clock.defer(() => this.tick());
  }

  get version(): number {
    return this.#options.image.access.version;
  }

  operationsFor(caller: Caller): Operations {
    const all = this.#options.operations();
    if (!this.#isEnforcing) return all;
    const known = this.#find(caller);
    return (known.operations ??= guard(all, known.rights, this.#lease, this.meter));
  }

  permitsOnTopic(caller: Caller, operation: AclOperation, name: string): boolean {
    return !this.#isEnforcing || this.#find(caller).rights.permits(operation, 'topic', name);
  }

  async findCredentials(user: string, timeoutMs: number) {
    const current = await this.#lease.whenHeld(timeoutMs);
    return current.ok ? success(this.knownCredentials(user)) : current;
  }

  knownCredentials(user: string) {
    return this.#options.image.access.users.get(user)?.credentials ?? [];
  }

  madeUpSalt(user: string, mechanism: ScramMechanism): Buffer {
    const { decoyKey } = this.#options.image.access;
    const { clusterId } = this.#options.operations().cluster;
    return saltFor(decoyKey, `${clusterId} ${mechanism} ${user}`);
  }

  admitConnection(caller: Caller) {
    const { principal, host } = caller;
    // A default that is set too low must not lock out those who could raise it.
    if (this.#policy.superUsers.has(principal)) return success(() => {});
    const admitted = this.meter.admitConnection(caller);
    if (!admitted.ok) this.#policy.refusals.warn('access.connection-refused', { principal, host });
    return admitted;
  }

  tick(): void {
    if (this.#isEnforcing) this.#lease.tick();
    this.#policy.refusals.tick();
  }

  #find({ principal, host, userId }: Caller) {
    const key = `${host} ${userId} ${principal}`;
    const known = this.#callers.get(key);
    if (known) return known;
    const caller = { principal, host: canonicalAddress(host) ?? host, userId };
    const rights = new Rights(this.#policy, caller);
    return keepIn(this.#callers, MAX_CACHED_CALLERS, key, { rights });
  }
}
