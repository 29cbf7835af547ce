/** What each listener asks of those who connect, and the rule that none is open by accident. */
import { parsePrincipalRules } from '../authentication/principal-rules.ts';
import type { Demands } from '../authentication/doorman.ts';
import { KeelsonError } from '../model/errors.ts';
import { quote } from '../model/ids.ts';
import {
  authenticationIsOn,
  ownSettings,
  writtenProtocol,
  type ListenerSettings,
} from '../model/listener-settings.ts';
import { hasAuthorities, hasCertificate } from '../platform/tls/key-material.ts';

export type ListenerKind = 'GRPC' | 'PEER' | 'HTTP' | 'KAFKA';

export interface NamedListener {
  readonly kind: ListenerKind;
  readonly name: string;
  /** Every name under which the settings may speak of it, its own first. */
  readonly names: readonly string[];
  /** The operator has named it in `insecure.listeners`. */
  readonly mayBeInsecure: boolean;
}

export interface Protection extends Demands {
  readonly protocol: Protocol;
  readonly hasTls: boolean;
  readonly authenticates: boolean;
  readonly clientAuth: ListenerSettings['ssl.client.auth'];
  /** The node's, under those that were set for this listener. The same object if there are none. */
  readonly settings: ListenerSettings;
}

const protocols = ['PLAINTEXT', 'SSL', 'SASL_SSL', 'SASL_PLAINTEXT'] as const;

type Protocol = (typeof protocols)[number];

const invalid = ({ name }: NamedListener, why: string) =>
  new KeelsonError('INVALID_CONFIG', `The ${name} listener ${why}.`);

export function protectionOf(node: ListenerSettings, listener: NamedListener): Protection {
  const own: Partial<ListenerSettings> = Object.assign(
    {},
    ...listener.names.map((name) => ownSettings(node, name)),
  );
  const settings = Object.keys(own).length > 0 ? { ...node, ...own } : node;
  const protocol = protocolOf(node, listener);
  const hasTls = protocol.endsWith('SSL');
  const takesPasswords = protocol.startsWith('SASL_');
  const clientAuth = hasTls ? clientAuthOf(listener, takesPasswords, node, own) : 'none';
  const mechanisms = settings['sasl.enabled.mechanisms'].filter(
    (mechanism) => takesPasswords && (hasTls || mechanism !== 'PLAIN'),
  );

  if (takesPasswords && mechanisms.length === 0) {
    throw invalid(
      listener,
      'has no usable sasl.enabled.mechanisms: PLAIN is offered only over TLS',
    );
  }
  if (hasTls && !hasCertificate(settings)) {
    throw invalid(
      listener,
      `is ${protocol}, and so needs ssl.keystore.location. "keelson certificate node" makes one. ` +
        `To leave the listener open instead, make it PLAINTEXT and add it to insecure.listeners`,
    );
  }
  if (clientAuth !== 'none' && !hasAuthorities(settings)) {
    throw invalid(listener, 'checks certificates, and so needs ssl.truststore.location');
  }
  return {
    protocol,
    hasTls,
    authenticates: takesPasswords || clientAuth === 'required',
    clientAuth,
    needsCertificate: clientAuth === 'required',
    mechanisms,
    userOf: parsePrincipalRules(settings['ssl.principal.mapping.rules']),
    settings,
  };
}

/** What it lacks for where it stands, and why that matters. Undefined if it lacks nothing. */
export function exposureOf(
  node: ListenerSettings,
  { hasTls, authenticates }: Protection,
  offLoopbackAt: string | undefined,
): string | undefined {
  if (offLoopbackAt && !(hasTls && authenticates)) {
    const lacking = hasTls ? 'authentication' : authenticates ? 'TLS' : 'TLS or authentication';
    return `connections on ${offLoopbackAt}, off loopback, with no ${lacking}`;
  }
  return authenticationIsOn(node) && !authenticates
    ? 'connections with no authentication, although that is on for this node'
    : undefined;
}

function protocolOf(settings: ListenerSettings, listener: NamedListener): Protocol {
  const { kind, name, names, mayBeInsecure } = listener;
  const written = names.map((each) => writtenProtocol(settings, each)).find(Boolean);
  if (written === undefined) {
    if (kind === 'KAFKA' && name !== 'KAFKA') {
      throw invalid(
        listener,
        'is not GRPC, PEER or HTTP, so it speaks Kafka’s protocol, and needs an entry in listener.security.protocol.map',
      );
    }
    if (mayBeInsecure || !authenticationIsOn(settings)) return 'PLAINTEXT';
    return kind === 'PEER' ? 'SSL' : 'SASL_SSL';
  }
  const protocol = protocols.find((each) => each === written);
  if (!protocol) {
    throw invalid(
      listener,
      `has the protocol ${quote(written)}, not one of ${protocols.join(', ')}`,
    );
  }
  if (protocol === 'SASL_PLAINTEXT' && kind !== 'KAFKA') {
    if (mayBeInsecure && kind === 'PEER') return 'PLAINTEXT';
    throw invalid(listener, 'authenticates only over TLS, and so cannot be SASL_PLAINTEXT');
  }
  // Nodes know each other by their certificates, never by a password.
  return kind === 'PEER' && protocol === 'SASL_SSL' ? 'SSL' : protocol;
}

/** As in Kafka, the node's setting never makes a client show both a certificate and a password. */
function clientAuthOf(
  { kind }: NamedListener,
  takesPasswords: boolean,
  node: ListenerSettings,
  own: Partial<ListenerSettings>,
): Protection['clientAuth'] {
  if (kind === 'PEER') return 'required';
  if (own['ssl.client.auth']) return own['ssl.client.auth'];
  if (!takesPasswords) return node['ssl.client.auth'];
  return kind === 'KAFKA' || node['ssl.client.auth'] === 'none' ? 'none' : 'requested';
}
