/** From a password to the keys that stand for it (RFC 5802, section 3). */
import { createHash, createHmac, pbkdf2Sync } from 'node:crypto';
import { scramMechanisms, type ScramCredential, type ScramMechanism } from './access.ts';

/** Kafka's bounds. */
export const MIN_ITERATIONS = 4096;
export const MAX_ITERATIONS = 16_384;

export const SALT_BYTES = 24;

/** From `SALT_BYTES` random ones. It looks like those that Kafka's tools make: 130 bits in base 36. */
export const saltFrom = (bytes: Buffer): Buffer =>
  Buffer.from(BigInt.asUintN(130, BigInt(`0x${bytes.toString('hex')}`)).toString(36));

/** The same each time, and like a random one to whoever lacks the key. */
export const saltFor = (key: Uint8Array, name: string): Buffer =>
  saltFrom(createHmac('sha256', key).update(name).digest());

type Salting = Pick<ScramCredential, 'mechanism' | 'salt' | 'iterations'>;

export function credentialFromSalted(
  { mechanism, salt, iterations }: Salting,
  saltedPassword: Uint8Array,
): ScramCredential {
  const { hash } = scramMechanisms[mechanism];
  const keyFor = (purpose: string) => createHmac(hash, saltedPassword).update(purpose).digest();
  const storedKey = createHash(hash).update(keyFor('Client Key')).digest();
  return { mechanism, salt, iterations, storedKey, serverKey: keyFor('Server Key') };
}

/** It takes a few milliseconds. As in Kafka, the password's UTF-8 is hashed with no normalising. */
export function credentialFromPassword(
  mechanism: ScramMechanism,
  password: string,
  salt: Uint8Array,
): ScramCredential {
  const { hash, keyBytes } = scramMechanisms[mechanism];
  const salted = pbkdf2Sync(password, salt, MIN_ITERATIONS, keyBytes, hash);
  return credentialFromSalted({ mechanism, salt, iterations: MIN_ITERATIONS }, salted);
}
