/** Saved connections: a properties file for each, and a file that names the one in use. */
import { mkdir, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import { KeelsonError } from '../model/errors.ts';
import { quote } from '../model/ids.ts';
import { didYouMean } from '../model/spelling.ts';
import { connectionKeys, isFileKey, type ConnectionValues } from './connection-flags.ts';
import { mistake } from './failure.ts';

const EXTENSION = '.properties';

/** The XDG specification has a relative path ignored. */
function configFolder(): string {
  const given = process.env['XDG_CONFIG_HOME'] ?? '';
  return join(isAbsolute(given) ? given : join(homedir(), '.config'), 'keelson');
}

const profilesFolder = () => join(configFolder(), 'profiles');
const choiceFile = () => join(configFolder(), 'current-profile');

export function profilePath(name: string): string {
  if (/^[\p{L}\p{N}][\p{L}\p{M}\p{N}._-]{0,49}$/u.test(name)) {
    return join(profilesFolder(), name + EXTENSION);
  }
  throw mistake(`A profile's name has up to 50 letters, digits and "._-", unlike ${quote(name)}.`);
}

/** A service's account may have no home, or a file such as /dev/null in its place. */
const orIfAbsent =
  <Value>(value: Value) =>
  (error: NodeJS.ErrnoException): Value => {
    if (error.code === 'ENOENT' || error.code === 'ENOTDIR') return value;
    throw error;
  };

export async function profileNames(): Promise<string[]> {
  const files = await readdir(profilesFolder()).catch(orIfAbsent([]));
  return files
    .filter((file) => file.endsWith(EXTENSION) && !file.startsWith('.'))
    .map((file) => file.slice(0, -EXTENSION.length))
    .sort();
}

const chosenProfile = async () =>
  (await readFile(choiceFile(), 'utf8').catch(orIfAbsent(''))).trim() || undefined;

export const profileInUse = async (): Promise<string | undefined> =>
  process.env['KEELSON_PROFILE'] || chosenProfile();

export const chooseProfile = (name: string | undefined): Promise<void> =>
  name === undefined ? rm(choiceFile(), { force: true }) : writePrivately(choiceFile(), name);

async function existingPath(name: string): Promise<string> {
  const [path, names] = [profilePath(name), await profileNames()];
  if (names.includes(name)) return path;
  const advice = didYouMean(name, names) || ' "keelson profile list" shows those that there are.';
  throw mistake(`There is no profile ${quote(name)}.${advice}`);
}

/** A path in a profile starts from the profile's own folder, or with `~/` from the home. */
export async function readProfile(name: string): Promise<ConnectionValues> {
  const path = await existingPath(name);
  const { readProperties } = await import('./properties-file.ts');
  const values: ConnectionValues = {};
  for (const { key: written, value, place } of await readProperties(path)) {
    const key = connectionKeys.find((known) => known === written);
    // The line is not quoted, since it may be a password.
    if (!key) {
      const advice =
        didYouMean(written, connectionKeys) || ` They are ${connectionKeys.join(', ')}.`;
      throw new KeelsonError('INVALID_CONFIG', `${place}: This is no key of a profile.${advice}`);
    }
    const text = value.trim();
    if (text === '') continue;
    values[key] = isFileKey(key) ? resolve(dirname(path), text.replace(/^~(?=\/)/, homedir)) : text;
  }
  if (values.bootstrap) return values;
  throw new KeelsonError('INVALID_CONFIG', `${path} needs a line such as bootstrap=host:7090.`);
}

export async function saveProfile(name: string, values: ConnectionValues): Promise<void> {
  const { stringify } = await import('dot-properties');
  const text = stringify(Object.entries(values), { keySep: '=', lineWidth: null, latin1: false });
  await writePrivately(profilePath(name), text);
}

export async function deleteProfile(name: string): Promise<void> {
  const path = await existingPath(name);
  if ((await chosenProfile()) === name) await chooseProfile(undefined);
  await rm(path);
}

/** A command that runs meanwhile sees the old file or the new one. */
async function writePrivately(path: string, text: string): Promise<void> {
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  const draft = `${path}.${process.pid}.new`;
  await writeFile(draft, `${text}\n`, { mode: 0o600, flush: true });
  await rename(draft, path);
}
