/** The settings for where a node listens, how it knows who is calling, and what it puts up with. */
import { secret } from './secret.ts';
import { integer, list, oneOf, someOf, text, unsetOr, type SettingType } from './setting-types.ts';

const MiB = 1024 * 1024;

const setting = <Value>(type: SettingType<Value>, value: NoInfer<Value>, meaning: string) => ({
  type,
  default: value,
  meaning,
});

export const saslMechanisms = ['SCRAM-SHA-256', 'SCRAM-SHA-512', 'PLAIN'] as const;

export type SaslMechanism = (typeof saslMechanisms)[number];

/** One listener can be given its own value of these, as `listener.name.<name>.<setting>`. */
// oxfmt-ignore
const perListenerTable = {
  'ssl.keystore.location': setting(text, '', 'A PEM file with the node’s certificate, then any intermediate ones, and its private key. It is read again when it changes, as are the other files.'),
  'ssl.key.location': setting(text, '', 'A PEM file with the private key, if that is kept apart.'),
  'ssl.key.password': setting(secret, null, 'The password of an encrypted private key.'),
  'ssl.truststore.location': setting(text, '', 'A PEM file with the authorities that sign the certificates of nodes and clients.'),
  'ssl.keystore.certificate.chain': setting(text, '', 'The node’s certificates as PEM text, in place of a file.'),
  'ssl.keystore.key': setting(secret, null, 'The private key as PEM text, in place of a file.'),
  'ssl.truststore.certificates': setting(text, '', 'The authorities as PEM text, in place of a file.'),
  'ssl.keystore.type': setting(text, 'PEM', 'Only PEM is read. A store of another type is refused with the command that converts it.'),
  'ssl.truststore.type': setting(text, 'PEM', 'Likewise.'),
  'ssl.keystore.password': setting(secret, null, 'Not used, since a PEM file has no password of its own.'),
  'ssl.truststore.password': setting(secret, null, 'Likewise.'),
  'ssl.client.auth': setting(oneOf('none', 'requested', 'required'), 'none', 'Whether clients are asked for a certificate. On a `SASL_SSL` listener, one is required only if this is set for that listener.'),
  'ssl.principal.mapping.rules': setting(text, 'DEFAULT', 'How a certificate’s subject becomes a user name, as `RULE:pattern/replacement/[LU]` or `DEFAULT`, with commas.'),
  'ssl.enabled.protocols': setting(list, ['TLSv1.2', 'TLSv1.3'], 'The versions of TLS that are accepted. Those before 1.2 never are.'),
  'ssl.cipher.suites': setting(list, [], 'The cipher suites that are accepted, by their standard names. Unset, they are Node’s.'),
  'sasl.enabled.mechanisms': setting(someOf(...saslMechanisms), saslMechanisms, 'How Kafka clients may prove a password. `PLAIN` is offered only over TLS.'),
};

// oxfmt-ignore
export const listenerSettingTable = {
  'listeners': setting(list, [], 'Where to listen, as `NAME://host:port`. The names are `GRPC` (default port 7090), `PEER` (7091) and `HTTP` (7080); any other is a Kafka listener (`PLAINTEXT`, 9092). No host means loopback.'),
  'advertised.listeners': setting(list, [], 'The addresses that others use to reach those listeners, where they differ.'),
  'listener.security.protocol.map': setting(list, [], 'Each listener’s protocol, as `NAME:PROTOCOL`: `PLAINTEXT`, `SSL`, `SASL_SSL` or `SASL_PLAINTEXT`. Once authentication is on, `GRPC` and `HTTP` default to `SASL_SSL`, and `PEER` to `SSL`.'),
  'controller.listener.names': setting(list, ['CONTROLLER'], 'Other names for the `PEER` listener.'),
  'insecure.listeners': setting(list, [], 'The listeners that may go without TLS or authentication, off loopback or while others authenticate.'),
  ...perListenerTable,
  'peer.certificate.subjects': setting(text, '', 'The subjects of other nodes’ certificates, with semicolons; `*` stands for part of one value. A node always accepts the subject of its own.'),
  'admin.user': setting(text, 'admin', 'The name of the super user whose password is in the node’s settings.'),
  'admin.password.file': setting(text, '', 'A file with that user’s password. With neither this nor `admin.password`, there is no such user.'),
  'admin.password': setting(secret, null, 'The password itself, in place of a file.'),
  'connection.failed.authentication.delay.ms': setting(integer(0, 5000), 100, 'How long a wrong password holds up its answer, and further attempts from its address.'),
  'max.connections': setting(integer(1), 10_000, 'How many gRPC and Kafka connections a node takes. It takes fewer if storage would run short of file descriptors.'),
  'max.connections.per.ip': setting(unsetOr(integer(0)), null, 'How many of those one address may hold. Unset, it is half, or all for loopback.'),
  'max.connections.per.ip.overrides': setting(list, [], 'Other limits for some addresses, as `host:count`.'),
  'connections.max.idle.ms': setting(integer(-1), 600_000, 'How long a connection is kept with no traffic and no call, or -1 for ever.'),
  'connection.setup.timeout.ms': setting(integer(100), 10_000, 'How long a new connection has to finish its handshake and authenticate.'),
  'request.receive.timeout.ms': setting(integer(100), 60_000, 'How long one request may take to arrive.'),
  'partial.requests.max.bytes': setting(integer(MiB), 256 * MiB, 'How many bytes of partly received requests a node holds. Past it, the connection that holds most is closed.'),
  'unsent.responses.max.bytes': setting(integer(MiB), 128 * MiB, 'How many bytes of responses a node holds for clients that have yet to read them. Responses shrink as it fills, and stalled readers are cut off.'),
};

type Table = typeof listenerSettingTable;
type PerListenerName = keyof typeof perListenerTable;

export type ListenerSettings = { readonly [Name in keyof Table]: Table[Name]['default'] };

/** The row for a name such as `listener.name.external.ssl.client.auth`. */
export function prefixedRow(name: string): Table[PerListenerName] | undefined {
  const [, rest = ''] = /^listener\.name\.[a-z\d_-]+\.(.+)$/.exec(name) ?? [];
  return Object.hasOwn(perListenerTable, rest)
    ? perListenerTable[rest as PerListenerName]
    : undefined;
}

/** What was set for this listener alone. */
export function ownSettings(
  settings: ListenerSettings,
  listener: string,
): Partial<ListenerSettings> {
  const prefix = `listener.name.${listener.toLowerCase()}.`;
  const own = Object.entries(settings).filter(([name]) => name.startsWith(prefix));
  return Object.fromEntries(own.map(([name, value]) => [name.slice(prefix.length), value]));
}

/** The super user that every node knows before any user is stored, if there is one. */
export const bootstrapAdmin = (settings: ListenerSettings): string | undefined =>
  settings['admin.password.file'] || settings['admin.password']
    ? settings['admin.user']
    : undefined;

/** The name of the listener in `NAME://host:port`, and the same in `NAME:PROTOCOL`. */
export const listenerNameOf = (item: string): string => item.split(':')[0]!.trim().toUpperCase();

export const isPeerListener = (settings: ListenerSettings, name: string): boolean =>
  name === 'PEER' || settings['controller.listener.names'].map(listenerNameOf).includes(name);

/** As in Kafka, a listener that the map leaves out may be named after its protocol. */
export function writtenProtocol(settings: ListenerSettings, name: string): string | undefined {
  const mapped = settings['listener.security.protocol.map'].find(
    (item) => listenerNameOf(item) === name,
  );
  if (mapped)
    return mapped
      .slice(mapped.indexOf(':') + 1)
      .trim()
      .toUpperCase();
  return /^(SASL_)?(SSL|PLAINTEXT)$/.test(name) ? name : undefined;
}

/** Whether any client has to say who it is. If so, every listener does, and ACLs are enforced. */
export function authenticationIsOn(
  settings: ListenerSettings & { readonly 'process.roles'?: readonly string[] },
): boolean {
  // A Kafka controller's file names no listener for clients, and so cannot say that the brokers' authenticate.
  const isSecuredController =
    settings['process.roles']?.includes('broker') === false &&
    ['PEER', ...settings['controller.listener.names'].map(listenerNameOf)].some((name) =>
      writtenProtocol(settings, name)?.endsWith('SSL'),
    );
  const authenticates = (name: string) => {
    const protocol = writtenProtocol(settings, name);
    const clientAuth = { ...settings, ...ownSettings(settings, name) }['ssl.client.auth'];
    return protocol?.startsWith('SASL_') || (protocol === 'SSL' && clientAuth !== 'none');
  };
  return (
    isSecuredController ||
    bootstrapAdmin(settings) !== undefined ||
    ['GRPC', 'HTTP', 'KAFKA', 'PLAINTEXT', ...settings.listeners.map(listenerNameOf)].some(
      (name) => !isPeerListener(settings, name) && authenticates(name),
    )
  );
}
