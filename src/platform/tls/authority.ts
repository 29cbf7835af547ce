/** Issues certificates. Its library is slow to load, so import this file only when it is needed. */
import 'reflect-metadata';
import { createPrivateKey, KeyObject, webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const DAY_MS = 86_400_000;
const AUTHORITY_DAYS = 3650;

/** Lets a machine whose clock is behind accept a new certificate. */
const BACKDATED_MS = 3_600_000;

/** Both in PEM. */
export interface Issued {
  readonly cert: string;
  readonly key: string;
}

export interface CertificateRequest {
  /** The broadest part first, as in `[{ O: ['shop'] }, { CN: ['app'] }]`. */
  readonly subject: x509.JsonName;
  /** The names and addresses under which it serves. With none, it is only a client's. */
  readonly hosts?: readonly string[];
  readonly days: number;
}

const newKeys = () => webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);

const validFor = (days: number) => ({
  notBefore: new Date(Date.now() + Math.min(days, 0) * DAY_MS - BACKDATED_MS),
  notAfter: new Date(Date.now() + days * DAY_MS),
});

const inPem = (certificate: x509.X509Certificate, key: webcrypto.CryptoKey): Issued => ({
  cert: `${certificate.toString('pem').trim()}\n`,
  key: String(KeyObject.from(key).export({ type: 'pkcs8', format: 'pem' })),
});

/** Given as objects, so that the library reads no escapes or quotes into a user's name. */
const nameOf = (subject: x509.JsonName) =>
  new x509.Name(
    subject.map((part) =>
      Object.fromEntries(
        Object.entries(part).map(([key, texts]) => [
          key,
          texts.map((utf8String) => ({ utf8String })),
        ]),
      ),
    ),
  );

export async function createAuthority(): Promise<Issued> {
  const keys = await newKeys();
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    // Two authorities of one name cannot share a trust store, as they must while one is replaced.
    name: `CN=Keelson authority ${webcrypto.randomUUID().slice(0, 8)}`,
    keys,
    signingAlgorithm: ALGORITHM,
    ...validFor(AUTHORITY_DAYS),
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  return inPem(certificate, keys.privateKey);
}

export async function issue(
  authority: Issued,
  { subject, hosts = [], days }: CertificateRequest,
): Promise<Issued> {
  const keys = await newKeys();
  const issuer = new x509.X509Certificate(authority.cert);
  const pkcs8 = createPrivateKey(authority.key).export({ type: 'pkcs8', format: 'der' });
  const { clientAuth, serverAuth } = x509.ExtendedKeyUsage;
  const names = hosts.map((value) => ({ type: isIP(value) ? 'ip' : 'dns', value }) as const);
  const certificate = await x509.X509CertificateGenerator.create({
    subject: nameOf(subject),
    issuer: issuer.subjectName,
    publicKey: keys.publicKey,
    signingKey: await webcrypto.subtle.importKey('pkcs8', pkcs8, ALGORITHM, false, ['sign']),
    signingAlgorithm: ALGORITHM,
    ...validFor(days),
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension(
        names.length > 0 ? [serverAuth, clientAuth] : [clientAuth],
      ),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
      await x509.AuthorityKeyIdentifierExtension.create(issuer.publicKey),
      ...(names.length > 0 ? [new x509.SubjectAlternativeNameExtension(names)] : []),
    ],
  });
  return inPem(certificate, keys.privateKey);
}
