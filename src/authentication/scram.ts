/** The server's side of SCRAM (RFC 5802), with no channel binding, as in Kafka. */
import { createHash, createHmac, timingSafeEqual } from 'node:crypto';
import { scramMechanisms, type ScramCredential } from '../model/access.ts';

export interface ClientFirst {
  readonly user: string;
  readonly header: string;
  readonly bare: string;
  readonly nonce: string;
}

const CLIENT_FIRST = /^([ny],(?:a=([^,]*))?,)(n=((?:[^,=\0]|=2C|=3D)+),r=([!-+\--~]+)(?:,.*)?)$/s;
const CLIENT_FINAL = /^(c=([^,]*),r=([^,]*)(?:,.*)?),p=([\w+/=]*)$/s;

const base64 = (bytes: Uint8Array | string) => Buffer.from(bytes).toString('base64');

/** Undefined if it is malformed, or asks to act as another user. */
export function parseClientFirst(message: string): ClientFirst | undefined {
  const [, header = '', actAs, bare = '', name, nonce = ''] = CLIENT_FIRST.exec(message) ?? [];
  if (name === undefined || (actAs && actAs !== name)) return undefined;
  return { user: name.replaceAll('=2C', ',').replaceAll('=3D', '='), header, bare, nonce };
}

export const serverFirst = (
  { nonce }: ClientFirst,
  { salt, iterations }: ScramCredential,
  ownNonce: string,
): string => `r=${nonce}${ownNonce},s=${base64(salt)},i=${iterations}`;

/** Undefined unless the client's final message proves the password. */
export function serverFinal(
  first: ClientFirst,
  credential: ScramCredential,
  ownNonce: string,
  clientFinal: string,
): string | undefined {
  const [, withoutProof, binding, nonce = '', proofText = ''] =
    CLIENT_FINAL.exec(clientFinal) ?? [];
  const { hash, keyBytes } = scramMechanisms[credential.mechanism];
  const proof = Buffer.from(proofText, 'base64');
  // librdkafka before 2.6.1 puts its own nonce in front once more.
  const isFresh = [first.nonce, first.nonce.repeat(2)].some((own) => nonce === own + ownNonce);
  if (!isFresh || binding !== base64(first.header) || proof.length !== keyBytes) return undefined;

  const transcript = [first.bare, serverFirst(first, credential, ownNonce), withoutProof].join();
  const sign = (key: Uint8Array) => createHmac(hash, key).update(transcript).digest();
  const clientKey = sign(credential.storedKey).map((byte, at) => byte ^ proof[at]!);
  const isProved = timingSafeEqual(
    createHash(hash).update(clientKey).digest(),
    credential.storedKey,
  );
  return isProved ? `v=${base64(sign(credential.serverKey))}` : undefined;
}
