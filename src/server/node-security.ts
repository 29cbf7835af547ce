/** Reads a node's keys and passwords, keeps them current, and equips each listener with them. */
import type { X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import { Accounts, type Admin } from '../authentication/accounts.ts';
import { Doorman } from '../authentication/doorman.ts';
import { GuessBrake } from '../authentication/guess-brake.ts';
import { nodeCheck } from '../authentication/node-identity.ts';
import type { Gatekeeper } from '../model/access.ts';
import { KeelsonError } from '../model/errors.ts';
import { bootstrapAdmin, type ListenerSettings } from '../model/listener-settings.ts';
import type { NodeSettings } from '../model/settings.ts';
import type { PeerEntrance } from '../platform/grpc-peer-network.ts';
import type { Clock, Logger } from '../platform/ports.ts';
import type { Entrance } from '../platform/sockets/socket-listener.ts';
import { loadKeyMaterial, type KeyMaterial } from '../platform/tls/key-material.ts';
import { subjectOf } from '../platform/tls/pem.ts';
import { Reloading } from '../platform/tls/reloading.ts';
import { passwordIn } from '../platform/tls/secret-files.ts';
import { openPools, type Pools } from './connection-limits.ts';
import type { ListenerPlan } from './listeners.ts';

const DAY_MS = 86_400_000;
const EXPIRY_NOTICE_MS = 14 * DAY_MS;

/** For extended key usage: a node both answers and dials. */
const PEER_USES = ['1.3.6.1.5.5.7.3.1', '1.3.6.1.5.5.7.3.2'];

const invalid = (message: string) => new KeelsonError('INVALID_CONFIG', message);

interface Options {
  readonly settings: NodeSettings;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly gatekeeper: Promise<Gatekeeper>;
}

export class NodeSecurity {
  readonly #options: Options;
  readonly #materials = new Map<ListenerSettings, Reloading<KeyMaterial>>();
  readonly #opened: { close(): void }[] = [];
  #pools!: Pools;
  #accounts!: Accounts;
  readonly #brake: GuessBrake;

  constructor(options: Options) {
    const { clock, settings } = (this.#options = options);
    this.#brake = new GuessBrake(clock, settings['connection.failed.authentication.delay.ms']);
  }

  /** Rejects if a file is bad. It must be closed either way. */
  async open(plans: readonly ListenerPlan[]): Promise<void> {
    const { settings, logger, gatekeeper } = this.#options;
    this.#pools = this.#keep(await openPools(settings, logger));
    this.#accounts = new Accounts(gatekeeper, await this.#loadAdmin());
    const secured = plans.filter(({ protection }) => protection.hasTls);
    const forPeers = secured.find(({ kind }) => kind === 'PEER')?.protection.settings;
    for (const plan of secured) {
      const own = plan.protection.settings;
      const check = own === forPeers ? checkFitForPeers : undefined;
      const material =
        this.#materials.get(own) ?? this.#keep(await loadKeyMaterial(own, logger, check));
      this.#materials.set(own, material);
      warnOfWrongName(plan, material.current.certificate, logger);
    }
    if (this.#materials.size === 0) return;
    this.#warnOfExpiry();
    const timer = setInterval(() => this.#warnOfExpiry(), DAY_MS).unref();
    this.#keep({ close: () => clearInterval(timer) });
  }

  forClients(plan: ListenerPlan): { entrance: Entrance; doorman: Doorman } {
    const { gatekeeper } = this.#options;
    const doorman = new Doorman(plan.protection, {
      gatekeeper,
      accounts: this.#accounts,
      brake: this.#brake,
      letsRequestsFinish: plan.kind === 'HTTP',
    });
    return { entrance: this.#entrance(plan, plan.kind === 'HTTP' ? 'http' : 'clients'), doorman };
  }

  forPeers(plan: ListenerPlan): PeerEntrance {
    const entrance = this.#entrance(plan, 'peers');
    const own = () => entrance.tls!.material().certificate;
    const others = this.#options.settings['peer.certificate.subjects'];
    return { ...entrance, objectionTo: nodeCheck(own, others) };
  }

  close(): void {
    for (const each of this.#opened.splice(0)) each.close();
  }

  #entrance({ name, protection }: ListenerPlan, pool: 'clients' | 'peers' | 'http'): Entrance {
    const { hasTls, clientAuth, settings } = protection;
    const material = () => this.#materials.get(settings)!.current;
    return { name, pool: this.#pools[pool], tls: hasTls ? { material, clientAuth } : undefined };
  }

  async #loadAdmin(): Promise<Admin | undefined> {
    const { settings, logger } = this.#options;
    const { 'admin.password': given, 'admin.password.file': path } = settings;
    const user = bootstrapAdmin(settings);
    if (user === undefined) return undefined;
    if (given && path) throw invalid('Set either admin.password or admin.password.file, not both.');
    if (user === '' || user === 'ANONYMOUS' || user.includes(':')) {
      throw invalid('admin.user must be a name with no colon, and not ANONYMOUS.');
    }
    if (given) return { user, password: () => given.reveal() };
    const paths = { 'admin.password.file': path };
    const file = await Reloading.from(
      paths,
      (read) => passwordIn(read['admin.password.file']!),
      logger,
    );
    this.#keep(file);
    return { user, password: () => file.current };
  }

  #warnOfExpiry(): void {
    const { clock, logger } = this.#options;
    for (const { current } of this.#materials.values()) {
      const expires = new Date(current.certificate.validTo);
      if (expires.getTime() - clock.now() > EXPIRY_NOTICE_MS) continue;
      const subject = subjectOf(current.certificate);
      logger.warn('certificate.expiring', { subject, expires: expires.toISOString() });
    }
  }

  #keep<Opened extends { close(): void }>(opened: Opened): Opened {
    this.#opened.push(opened);
    return opened;
  }
}

function checkFitForPeers(certificate: X509Certificate): void {
  // Node gives the extended key usage under this name, and nothing if any use is allowed.
  const uses = (certificate.keyUsage as string[] | undefined) ?? PEER_USES;
  if (!PEER_USES.every((use) => uses.includes(use))) {
    throw invalid('The PEER listener’s certificate must allow both serverAuth and clientAuth.');
  }
  if (subjectOf(certificate) === '') {
    throw invalid('The PEER listener’s certificate needs a subject, by which nodes know it.');
  }
}

function warnOfWrongName(plan: ListenerPlan, certificate: X509Certificate, logger: Logger): void {
  const { name, advertisedHost: host } = plan;
  // Clients can be told to expect another name, so this is no reason to stop.
  if (!(isIP(host) ? certificate.checkIP(host) : certificate.checkHost(host))) {
    const reason = `Its certificate has the wrong name: it is not for ${host}, which it advertises.`;
    logger.warn('certificate.misnamed', { listener: name, reason });
  }
}
