/** Works out where a node listens and what it advertises, before anything is bound. */
import { lookup } from 'node:dns/promises';
import { BlockList, isIP } from 'node:net';
import { KeelsonError } from '../model/errors.ts';
import { quote } from '../model/ids.ts';
import {
  authenticationIsOn,
  isPeerListener,
  listenerNameOf,
  writtenProtocol,
} from '../model/listener-settings.ts';
import type { NodeSettings } from '../model/settings.ts';
import type { Logger } from '../platform/ports.ts';
import { splitAddress } from '../platform/tls/dial.ts';
import {
  exposureOf,
  protectionOf,
  type ListenerKind,
  type Protection,
} from './listener-protection.ts';
import { defaultPorts, LOOPBACK } from './local-layout.ts';

export interface ListenerPlan {
  readonly kind: ListenerKind;
  readonly name: string;
  readonly protection: Protection;
  /** The IP address that was checked, so that no second look-up can give another. */
  readonly host: string;
  readonly port: number;
  readonly advertisedHost: string;
  readonly advertise: (boundPort: number) => string;
}

interface Address {
  /** Empty if none was written. */
  readonly host: string;
  readonly port: number;
  readonly writtenName?: string;
}

const loopback = new BlockList();
loopback.addSubnet('127.0.0.0', 8);
loopback.addAddress('::1', 'ipv6');

const wildcard = new BlockList();
wildcard.addAddress('0.0.0.0');
wildcard.addAddress('::', 'ipv6');

const holds = (addresses: BlockList, host: string) =>
  addresses.check(host, isIP(host) === 6 ? 'ipv6' : 'ipv4');

const unusable = (name: string, why: string, cause?: unknown) =>
  new KeelsonError('LISTENER_UNUSABLE', `The ${name} listener ${why}.`, 'failed', { cause });

const joinAddress = (host: string, port: number) =>
  isIP(host) === 6 ? `[${host}]:${port}` : `${host}:${port}`;

export interface ListenerPlans {
  readonly grpc: ListenerPlan;
  readonly peer: ListenerPlan;
  readonly http: ListenerPlan;
  /** At least one, in the order of `listeners`. */
  readonly kafka: readonly ListenerPlan[];
}

export async function planListeners(
  settings: NodeSettings,
  logger: Logger,
): Promise<ListenerPlans> {
  const bound = parseAddresses(settings, 'listeners');
  const advertised = parseAddresses(settings, 'advertised.listeners');
  const insecure = settings['insecure.listeners'].map((name) => ownName(settings, name));
  const kafkaNames = [...bound.keys()].filter((name) => kindOf(name) === 'KAFKA');
  if (kafkaNames.length === 0) {
    const isOpen = !authenticationIsOn(settings) || insecure.includes('PLAINTEXT');
    kafkaNames.push(isOpen && !writtenProtocol(settings, 'KAFKA') ? 'PLAINTEXT' : 'KAFKA');
  }
  const names = ['GRPC', 'PEER', 'HTTP', ...kafkaNames];
  refuseStrayNames('advertised.listeners', [...advertised.keys()], names);
  refuseStrayNames('insecure.listeners', insecure, names);
  refuseStrayPrefixes(settings, names);

  async function plan(name: string): Promise<ListenerPlan> {
    const kind = kindOf(name);
    const {
      host: written,
      port,
      writtenName = name,
    } = bound.get(name) ?? {
      host: LOOPBACK,
      port: defaultPorts[kind === 'KAFKA' ? 'PLAINTEXT' : kind],
    };
    if (written === '') {
      logger.warn('listener.loopback', {
        listener: name,
        reason: `It names no host, so it binds to loopback (${LOOPBACK}) only.`,
      });
    }
    const host = await resolveHost(name, written || LOOPBACK);
    const aliases =
      kind === 'PEER' ? settings['controller.listener.names'].map(listenerNameOf) : [];
    const mayBeInsecure = insecure.includes(name);
    const listener = { kind, name, names: [writtenName, name, ...aliases], mayBeInsecure };
    const protection = protectionOf(settings, listener);
    const offLoopbackAt = holds(loopback, host) ? undefined : joinAddress(host, port);
    const exposure = exposureOf(settings, protection, offLoopbackAt);
    if (exposure && !mayBeInsecure) {
      throw unusable(
        name,
        `would take ${exposure}. Make it ${kind === 'PEER' ? 'SSL' : 'SASL_SSL'} in ` +
          `listener.security.protocol.map, or, to allow that, add ${name} to insecure.listeners`,
      );
    }
    if (exposure)
      logger.warn('listener.insecure', { listener: name, reason: `It takes ${exposure}.` });
    const asVoter = kind === 'PEER' && holds(wildcard, host) ? voterAddress(settings) : undefined;
    const shown = advertised.get(name) ?? asVoter;
    const shownHost = shown?.host || (holds(wildcard, host) ? host : written || LOOPBACK);
    if (holds(wildcard, shownHost)) {
      throw unusable(
        name,
        `would advertise ${shownHost}, which nobody can connect to. ` +
          `Set advertised.listeners=${name}://HOST:PORT`,
      );
    }
    return {
      kind,
      name,
      host,
      port,
      protection,
      advertisedHost: shownHost,
      advertise: (boundPort) => joinAddress(shownHost, shown?.port || boundPort),
    };
  }

  const plans: ListenerPlan[] = [];
  for (const name of names) plans.push(await plan(name));
  const [grpc, peer, http, ...kafka] = plans;
  return { grpc: grpc!, peer: peer!, http: http!, kafka };
}

const bindFailures: Record<string, string> = {
  EADDRINUSE: 'the port is in use',
  EADDRNOTAVAIL: 'this machine has no such address',
  EACCES: 'this user may not bind that port',
};

/** Runs `listen`, and names the listener and its port if that fails. */
export async function bindListener<Bound>(
  { name, host, port }: ListenerPlan,
  listen: (host: string, port: number) => Promise<Bound>,
): Promise<Bound> {
  try {
    return await listen(host, port);
  } catch (error) {
    const { code = '', message } = error as NodeJS.ErrnoException;
    const why = bindFailures[code] ?? message;
    throw unusable(name, `cannot bind ${joinAddress(host, port)}: ${why}`, error);
  }
}

async function resolveHost(name: string, host: string): Promise<string> {
  try {
    // Every client reaches `localhost` over IPv4, and not all of them try IPv6.
    return (await lookup(host, { verbatim: false })).address;
  } catch (error) {
    throw unusable(name, `names the host ${quote(host)}, which does not resolve`, error);
  }
}

function voterAddress(settings: NodeSettings): Address | undefined {
  const voter = settings['controller.quorum.voters'].find(({ id }) => id === settings['node.id']);
  return voter && splitAddress(voter.address);
}

function ownName(settings: NodeSettings, written: string): string {
  const name = listenerNameOf(written);
  return isPeerListener(settings, name) ? 'PEER' : name;
}

const kindOf = (name: string): ListenerKind =>
  name === 'GRPC' || name === 'PEER' || name === 'HTTP' ? name : 'KAFKA';

function refuseStrayNames(setting: string, named: readonly string[], names: readonly string[]) {
  const stray = named.find((name) => !names.includes(name));
  if (stray === undefined) return;
  throw new KeelsonError(
    'INVALID_CONFIG',
    `${setting} names the listener ${quote(stray)}, but the listeners are ${names.join(', ')}.`,
  );
}

/** A misspelt name would leave its listener less protected than was meant. One in the map may be another node's. */
function refuseStrayPrefixes(settings: NodeSettings, names: readonly string[]): void {
  for (const setting of Object.keys(settings)) {
    const written = /^listener\.name\.([^.]+)\./.exec(setting)?.[1];
    if (written === undefined || writtenProtocol(settings, listenerNameOf(written))) continue;
    refuseStrayNames(setting, [ownName(settings, written)], names);
  }
}

function parseAddresses(
  settings: NodeSettings,
  setting: 'listeners' | 'advertised.listeners',
): Map<string, Address> {
  const addresses = new Map<string, Address>();
  for (const item of settings[setting]) {
    const [, written, ipv6, host = '', port] =
      /^([\w-]+):\/\/(?:\[([\da-f:.]+)\]|([\w.-]*)):(\d{1,5})$/i.exec(item) ?? [];
    if (!written || Number(port) > 65_535) {
      throw new KeelsonError(
        'INVALID_CONFIG',
        `${setting} must hold NAME://host:port with a port up to 65535, not ${quote(item)}.`,
      );
    }
    const name = ownName(settings, written);
    if (addresses.has(name)) {
      throw new KeelsonError('INVALID_CONFIG', `${setting} names the ${name} listener twice.`);
    }
    addresses.set(name, {
      host: ipv6 ?? host,
      port: Number(port),
      writtenName: listenerNameOf(written),
    });
  }
  return addresses;
}
