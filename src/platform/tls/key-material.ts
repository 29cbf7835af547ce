/** A listener's certificate, key and authorities, from its settings. */
import { constants, X509Certificate } from 'node:crypto';
import * as tls from 'node:tls';
import { KeelsonError } from '../../model/errors.ts';
import { quote } from '../../model/ids.ts';
import type { ListenerSettings } from '../../model/listener-settings.ts';
import type { Logger } from '../ports.ts';
import { authoritiesOf, identityOf, outOfDate, type PemSource } from './pem.ts';
import { Reloading } from './reloading.ts';

export interface KeyMaterial {
  readonly certificate: X509Certificate;
  /** By their fingerprints. */
  readonly authorities: ReadonlyMap<string, X509Certificate>;
  readonly options: tls.SecureContextOptions;
  readonly context: tls.SecureContext;
}

const invalid = (message: string) => new KeelsonError('INVALID_CONFIG', message);

export const hasCertificate = (settings: ListenerSettings): boolean =>
  settings['ssl.keystore.location'] !== '' || settings['ssl.keystore.certificate.chain'] !== '';

export const hasAuthorities = (settings: ListenerSettings): boolean =>
  settings['ssl.truststore.location'] !== '' || settings['ssl.truststore.certificates'] !== '';

/** `checkCertificate` throws for one that must not be used, at the start and at each reload. */
export function loadKeyMaterial(
  settings: ListenerSettings,
  logger: Logger,
  checkCertificate?: (certificate: X509Certificate) => void,
): Promise<Reloading<KeyMaterial>> {
  const handshake = {
    ...versionsOf(settings['ssl.enabled.protocols']),
    ...ciphersOf(settings['ssl.cipher.suites']),
    // A resumed session, or a second handshake, would go round the checks of the first.
    secureOptions: constants.SSL_OP_NO_TICKET | constants.SSL_OP_NO_RENEGOTIATION,
  };
  const inline = (name: string, content = '') => (content === '' ? undefined : { name, content });
  const chainText = inline(
    'ssl.keystore.certificate.chain',
    settings['ssl.keystore.certificate.chain'],
  );
  const keyText = inline('ssl.keystore.key', settings['ssl.keystore.key']?.reveal());
  const trustText = inline('ssl.truststore.certificates', settings['ssl.truststore.certificates']);
  const paths = {
    'ssl.keystore.location': settings['ssl.keystore.location'],
    'ssl.key.location': settings['ssl.key.location'],
    'ssl.truststore.location': settings['ssl.truststore.location'],
  };

  function make(files: Partial<Record<string, PemSource>>): KeyMaterial {
    const chain = either(files['ssl.keystore.location'], chainText)!;
    const keySource = either(files['ssl.key.location'], keyText) ?? chain;
    const trust = either(files['ssl.truststore.location'], trustText);
    const { certificate, cert, key } = identityOf(
      chain,
      keySource,
      settings['ssl.key.password']?.reveal(),
    );
    const fault = outOfDate(certificate);
    if (fault) throw invalid(`The certificate in ${chain.name} ${fault}.`);
    checkCertificate?.(certificate);
    // With no list at all, Node would trust every public authority.
    const options = { cert, key, ca: trust ? authoritiesOf(trust) : [], ...handshake };
    const trusted = options.ca.map((pem) => new X509Certificate(pem));
    const authorities = new Map(trusted.map((each) => [each.fingerprint256, each]));
    try {
      return { certificate, authorities, options, context: tls.createSecureContext(options) };
    } catch (error) {
      throw invalid(`${chain.name} cannot be used for TLS: ${(error as Error).message}.`);
    }
  }
  return Reloading.from(paths, make, logger);
}

/**
 * For a certificate that a handshake under `first` accepted. The check gives an objection once an
 * authority has been removed, unless one that remains signed it. A new handshake settles the rest.
 */
export function trustIn(
  certificate: X509Certificate,
  first: KeyMaterial,
  current: () => KeyMaterial,
): () => string | undefined {
  let before = first.authorities;
  const isSigner = (authority: X509Certificate) =>
    certificate.checkIssued(authority) && certificate.verify(authority.publicKey);
  return () => {
    const { authorities } = current();
    if (authorities === before) return undefined;
    const isNarrower = [...before.keys()].some((each) => !authorities.has(each));
    if (isNarrower && ![...authorities.values()].some(isSigner)) {
      return 'An authority that may have signed its certificate has left the trust store.';
    }
    before = authorities;
    return undefined;
  };
}

function either(file: PemSource | undefined, text: PemSource | undefined): PemSource | undefined {
  if (file && text) throw invalid(`Set either ${file.name} or ${text.name}, not both.`);
  return file ?? text;
}

function versionsOf(names: readonly string[]) {
  const versions = (['TLSv1.2', 'TLSv1.3'] as const).filter((each) => names.includes(each));
  if (versions.length === 0) throw invalid('ssl.enabled.protocols must hold TLSv1.2 or TLSv1.3.');
  return { minVersion: versions[0]!, maxVersion: versions.at(-1)! };
}

/** OpenSSL has names of its own for the suites of TLS 1.2. */
function ciphersOf(suites: readonly string[]): { ciphers?: string } {
  const names = suites.map((suite) => {
    const name = suite.includes('_WITH_')
      ? suite
          .replace(/^TLS_(RSA_(?=WITH))?/, '')
          .replaceAll(/WITH_|CBC_|(?<=AES)_|(?<=POLY1305)_SHA256/g, '')
          .replaceAll('_', '-')
      : suite;
    if (tls.getCiphers().includes(name.toLowerCase())) return name;
    throw invalid(`ssl.cipher.suites names ${quote(suite)}, which is not a suite that Node has.`);
  });
  return names.length > 0 ? { ciphers: names.join(':') } : {};
}
