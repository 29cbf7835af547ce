/** Works out where a node listens and what it advertises, before anything is bound. */
import { lookup } from 'node:dns/promises';
import { BlockList, isIP } from 'node:net';
import { KeelsonError } from '../model/errors.ts';
import { quote } from '../model/ids.ts';
import type { NodeSettings } from '../model/settings.ts';
import type { Logger } from '../platform/ports.ts';
import { defaultPorts, LOOPBACK } from './local-layout.ts';

export type ListenerName = keyof typeof defaultPorts;

export interface ListenerPlan {
  readonly name: ListenerName;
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
}

const loopback = new BlockList();
loopback.addSubnet('127.0.0.0', 8);
loopback.addAddress('::1', 'ipv6');

const wildcard = new BlockList();
wildcard.addAddress('0.0.0.0');
wildcard.addAddress('::', 'ipv6');

const holds = (addresses: BlockList, host: string) =>
  addresses.check(host, isIP(host) === 6 ? 'ipv6' : 'ipv4');

const unusable = (name: ListenerName, why: string, cause?: unknown) =>
  new KeelsonError('LISTENER_UNUSABLE', `The ${name} listener ${why}.`, 'failed', { cause });

const joinAddress = (host: string, port: number) =>
  isIP(host) === 6 ? `[${host}]:${port}` : `${host}:${port}`;

export async function planListeners(
  settings: NodeSettings,
  logger: Logger,
): Promise<Record<ListenerName, ListenerPlan>> {
  const bound = parseAddresses(settings, 'listeners');
  const advertised = parseAddresses(settings, 'advertised.listeners');
  const insecure = settings['insecure.listeners'].map((name) =>
    parseName('insecure.listeners', name),
  );

  async function plan(name: ListenerName): Promise<ListenerPlan> {
    const { host: written, port } = bound.get(name) ?? { host: LOOPBACK, port: defaultPorts[name] };
    if (written === '') {
      logger.warn('listener.loopback', {
        listener: name,
        reason: `It names no host, so it binds to loopback (${LOOPBACK}) only.`,
      });
    }
    const host = await resolveHost(name, written || LOOPBACK);
    if (!holds(loopback, host) && !insecure.includes(name)) {
      throw unusable(
        name,
        `would take connections on ${joinAddress(host, port)}, off loopback, with no TLS or ` +
          `authentication. To allow that, add ${name} to insecure.listeners`,
      );
    }
    const shown = advertised.get(name);
    const shownHost = shown?.host || (holds(wildcard, host) ? host : written || LOOPBACK);
    if (holds(wildcard, shownHost)) {
      throw unusable(
        name,
        `would advertise ${shownHost}, which nobody can connect to. ` +
          `Set advertised.listeners=${name}://HOST:PORT`,
      );
    }
    return {
      name,
      host,
      port,
      advertisedHost: shownHost,
      advertise: (boundPort) => joinAddress(shownHost, shown?.port || boundPort),
    };
  }

  return {
    GRPC: await plan('GRPC'),
    PEER: await plan('PEER'),
    PLAINTEXT: await plan('PLAINTEXT'),
    HTTP: await plan('HTTP'),
  };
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

async function resolveHost(name: ListenerName, host: string): Promise<string> {
  try {
    // Every client reaches `localhost` over IPv4, and not all of them try IPv6.
    return (await lookup(host, { verbatim: false })).address;
  } catch (error) {
    throw unusable(name, `names the host ${quote(host)}, which does not resolve`, error);
  }
}

function parseName(setting: string, written: string): ListenerName {
  const upperCase = written.toUpperCase();
  const name = upperCase === 'CONTROLLER' ? 'PEER' : upperCase;
  if (Object.hasOwn(defaultPorts, name)) return name as ListenerName;
  throw new KeelsonError(
    'INVALID_CONFIG',
    `${setting} names the listener ${quote(written)}. The listeners are GRPC, PEER (or CONTROLLER), HTTP and PLAINTEXT.`,
  );
}

function parseAddresses(
  settings: NodeSettings,
  setting: 'listeners' | 'advertised.listeners',
): Map<ListenerName, Address> {
  const addresses = new Map<ListenerName, Address>();
  for (const item of settings[setting]) {
    const [, written, ipv6, host = '', port] =
      /^(\w+):\/\/(?:\[([\da-f:.]+)\]|([\w.-]*)):(\d{1,5})$/i.exec(item) ?? [];
    if (!written || Number(port) > 65_535) {
      throw new KeelsonError(
        'INVALID_CONFIG',
        `${setting} must hold NAME://host:port with a port up to 65535, not ${quote(item)}.`,
      );
    }
    const name = parseName(setting, written);
    if (addresses.has(name)) {
      throw new KeelsonError('INVALID_CONFIG', `${setting} names the ${name} listener twice.`);
    }
    addresses.set(name, { host: ipv6 ?? host, port: Number(port) });
  }
  return addresses;
}
