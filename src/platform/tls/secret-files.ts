/** Reads the files that hold keys and passwords. No message quotes what is in them. */
import { createReadStream } from 'node:fs';
import { KeelsonError } from '../../model/errors.ts';
import { decodeText, type PemSource } from './pem.ts';

const MAX_FILE_BYTES = 4 * 1024 * 1024;

const readFailures: Record<string, string> = {
  ENOENT: 'does not exist',
  EACCES: 'may not be read by this user',
  EISDIR: 'is a folder',
};

export interface SecretFile extends PemSource {
  readonly content: Buffer;
}

/** `origin` is the setting or flag that named it. */
export async function readSecretFile(origin: string, path: string): Promise<SecretFile> {
  const isPemText = path.includes('-----BEGIN');
  const name = isPemText ? origin : `${origin} ${JSON.stringify(path)}`;
  const unusable = (why: string) => new KeelsonError('INVALID_CONFIG', `${name} ${why}.`);
  if (isPemText) throw unusable('must name a file, but holds PEM text');
  const chunks = await createReadStream(path, { end: MAX_FILE_BYTES })
    .toArray()
    .catch(({ code = '' }: NodeJS.ErrnoException) => {
      throw unusable(readFailures[code] ?? `cannot be read (${code})`);
    });
  const content = Buffer.concat(chunks as Buffer[]);
  if (content.length > MAX_FILE_BYTES) throw unusable(`is larger than ${MAX_FILE_BYTES} bytes`);
  return { name, content };
}

/** The file's one line that is not blank, without its line end. Its own spaces count. */
export function passwordIn({ name, content }: SecretFile): string {
  const lines = decodeText(content)
    .split(/[\r\n]+/)
    .filter((line) => line.trim() !== '');
  if (lines.length === 1) return lines[0]!;
  throw new KeelsonError('INVALID_CONFIG', `${name} must hold a password, on one line.`);
}
