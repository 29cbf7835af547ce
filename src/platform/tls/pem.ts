/** Certificates and keys as people really hold them, or a message that says what is wrong. */
import { createPrivateKey, X509Certificate, type KeyObject } from 'node:crypto';
import { KeelsonError } from '../../model/errors.ts';

export interface PemSource {
  /** Names it in a message: a setting and its file, or an option. */
  readonly name: string;
  readonly content: string | Uint8Array;
}

/** A certificate, with those that link it to its authority, and its key. */
export interface Identity {
  readonly certificate: X509Certificate;
  readonly cert: string;
  readonly key: string;
}

const unusable = ({ name }: PemSource, why: string) =>
  new KeelsonError('INVALID_CONFIG', `${name} ${why}`);

const FROM_PKCS12 = 'openssl pkcs12 -nodes -in STORE.p12 -out STORE.pem';

function refuseBinaryStore(source: PemSource, bytes: Buffer): void {
  const start = bytes.toString('hex', 0, 7);
  if (/^(feedfeed|cececece)/.test(start)) {
    throw unusable(
      source,
      'is a Java key store (JKS), and only PEM is read. Convert it with: keytool -importkeystore ' +
        `-srckeystore STORE.jks -destkeystore STORE.p12 -deststoretype PKCS12 && ${FROM_PKCS12}`,
    );
  }
  if (/^30(82....|80)020103/.test(start)) {
    throw unusable(
      source,
      `is a PKCS #12 store, and only PEM is read. Convert it with: ${FROM_PKCS12}`,
    );
  }
  if (/^30(8[12]|..0201)/.test(start)) {
    throw unusable(
      source,
      'is in DER, and only PEM is read. Convert it with: openssl x509 -inform DER -in FILE ' +
        '-out FILE.pem (for a key, openssl pkey)',
    );
  }
}

/** Editors on Windows mark UTF-8, and its shell writes UTF-16. */
export const decodeText = (bytes: Uint8Array): string =>
  new TextDecoder(bytes[0] === 0xff && bytes[1] === 0xfe ? 'utf-16le' : 'utf-8').decode(bytes);

/** A properties file or an environment variable loses the line ends, so they are put back. */
function blocksOf(source: PemSource, label: RegExp): string[] {
  const bytes = Buffer.from(source.content);
  refuseBinaryStore(source, bytes);
  const text = decodeText(bytes).replaceAll('\\n', '\n');
  const blocks = [...text.matchAll(/-----BEGIN ([A-Z\d ]+)-----([^]*?)-----END \1-----/g)];
  if (blocks.length !== text.split('-----BEGIN').length - 1) {
    throw unusable(source, 'is cut short: a BEGIN line has no END line.');
  }
  return blocks.flatMap(([whole, kind, body]) => {
    if (!label.test(kind!)) return [];
    if (body!.includes('Proc-Type:')) return whole;
    const lines = body!.replaceAll(/\s/g, '').replaceAll(/.{1,64}/g, '$&\n');
    return `-----BEGIN ${kind}-----\n${lines}-----END ${kind}-----\n`;
  });
}

function certificatesOf(source: PemSource): X509Certificate[] {
  const blocks = blocksOf(source, /CERTIFICATE$/);
  if (blocks.length === 0) throw unusable(source, 'holds no PEM certificate.');
  try {
    return blocks.map((block) => new X509Certificate(block));
  } catch {
    throw unusable(source, 'holds a damaged certificate.');
  }
}

function keyOf(source: PemSource, password: string | undefined): KeyObject {
  const [key] = blocksOf(source, /PRIVATE KEY$/);
  if (!key) throw unusable(source, 'holds no PEM private key.');
  try {
    return createPrivateKey({ key, passphrase: password ?? '' });
  } catch {
    if (!key.includes('ENCRYPTED')) throw unusable(source, 'holds a damaged private key.');
    const why = password === undefined ? 'no password was given' : 'the password is wrong';
    throw unusable(source, `holds an encrypted key, and ${why}.`);
  }
}

export const authoritiesOf = (source: PemSource): string[] => certificatesOf(source).map(String);

/** The certificates may come in any order. */
export function identityOf(chain: PemSource, keySource: PemSource, password?: string): Identity {
  const certificates = certificatesOf(chain);
  const key = keyOf(keySource, password);
  const certificate = certificates.find((each) => each.checkPrivateKey(key));
  if (!certificate) throw unusable(keySource, 'holds a key that is not the certificate’s.');
  return {
    certificate,
    cert: [certificate, ...certificates.filter((each) => each !== certificate)].join(''),
    key: String(key.export({ type: 'pkcs8', format: 'pem' })),
  };
}

/** Why it cannot be used today, if so. Completes "The certificate …". */
export function outOfDate({ validFrom, validTo }: X509Certificate): string | undefined {
  const [from, to] = [new Date(validFrom), new Date(validTo)];
  if (Date.now() > to.getTime()) return `expired at ${to.toISOString()}`;
  return Date.now() < from.getTime() ? `is not valid until ${from.toISOString()}` : undefined;
}

/** As Java writes it (RFC 2253), and so as Kafka's ACLs do: `CN=app,O=shop`. */
export const subjectOf = ({ subject }: { readonly subject: string | undefined }): string =>
  (subject ?? '').split('\n').toReversed().join(',').replaceAll(' + ', '+');
