import { resolve } from 'node:path';
import type { Command } from 'commander';
import { quote } from '../../model/ids.ts';
import { readSecretFile } from '../../platform/tls/secret-files.ts';
import {
  addAddressFlags,
  addSecurityFlags,
  connectionKeys,
  isFileKey,
  typedValue,
  valuesBy,
} from '../connection-flags.ts';
import { valuesOfFolder, withoutOtherIdentity } from '../connection.ts';
import { command, type OutputFlags } from '../declare.ts';
import { mistake } from '../failure.ts';
import { repeated } from '../flag-values.ts';
import { print, remark, table } from '../output.ts';
import {
  chooseProfile,
  deleteProfile,
  profileInUse,
  profileNames,
  profilePath,
  readProfile,
  saveProfile,
} from '../profiles.ts';

interface SetFlags extends OutputFlags {
  readonly dir?: string;
  readonly unset?: string[];
}

export function addProfileCommands(program: Command, summary: string): void {
  const profile = program.command('profile').description(summary);

  const set = command(profile, 'set <profile>', 'Create a profile, or change it.', [
    'keelson profile set local --dir ./cluster',
    'keelson profile set prod --bootstrap a.example:7090 --user alice --password-file ~/.alice',
  ]).option('--unset <key>', 'a flag to forget, such as user; may be repeated', repeated);
  addSecurityFlags(addAddressFlags(set)).action(setProfile);

  command(profile, 'use <profile>', 'Reach this cluster whenever a command names none.', [
    'keelson profile use prod',
  ]).action(async (name: string, flags: OutputFlags) => {
    const { bootstrap } = await readProfile(name);
    await choose(name, flags, `Commands now reach ${quote(name)}, at ${bootstrap}.`);
  });

  command(profile, 'clear', 'Use no profile, and delete none.', ['keelson profile clear']).action(
    (flags: OutputFlags) => choose(undefined, flags, 'No profile is in use.'),
  );

  command(profile, 'list', 'List the profiles.', ['keelson profile list']).action(
    async (flags: OutputFlags) => {
      const profiles = await Promise.all((await profileNames()).map(describe));
      const rows = profiles.map(({ name, inUse, values }) => [
        name,
        inUse ? 'yes' : 'no',
        values.bootstrap ?? null,
        values.user ?? null,
      ]);
      print(flags, { profiles }, () => table(['NAME', 'IN-USE', 'BOOTSTRAP', 'USER'], rows));
    },
  );

  command(profile, 'describe [profile]', 'Show a profile: by default, the one in use.', [
    'keelson profile describe prod',
  ]).action(async (given: string | undefined, flags: OutputFlags) => {
    const name = given ?? (await profileInUse());
    if (name === undefined) throw mistake('No profile is in use. Name one.');
    await printProfile(name, flags);
  });

  command(profile, 'delete <profile>', 'Delete a profile.', ['keelson profile delete prod']).action(
    async (name: string, flags: OutputFlags) => {
      await deleteProfile(name);
      print(flags, { deleted: name }, () => `Deleted profile ${quote(name)}.`);
    },
  );
}

async function setProfile(name: string, flags: SetFlags): Promise<void> {
  const { dir, unset = [] } = flags;
  const stranger = unset.find((key) => !connectionKeys.some((known) => known === key));
  if (stranger !== undefined) {
    throw mistake(`--unset takes one of ${connectionKeys.join(', ')}, not ${quote(stranger)}.`);
  }
  const typed = valuesBy((key) => {
    const value = typedValue(flags, key);
    return value && isFileKey(key) ? resolve(value) : value;
  });
  for (const [key, path] of Object.entries(typed)) {
    if (isFileKey(key)) await readSecretFile(`--${key}`, path);
  }
  const earlier = async () => ((await profileNames()).includes(name) ? readProfile(name) : {});
  const saved = await (dir === undefined ? earlier() : valuesOfFolder(dir));
  const merged = { ...withoutOtherIdentity(saved, typed), ...typed };
  const values = valuesBy((key) => (unset.includes(key) ? undefined : merged[key]));
  if (!values.bootstrap) throw mistake('A profile needs --bootstrap or --dir.');
  await saveProfile(name, values);
  await printProfile(name, flags);
  if (flags.json || (await profileInUse()) === name) return;
  remark(`Give --profile ${name} to a command, or run "keelson profile use ${name}".`);
}

async function choose(name: string | undefined, flags: OutputFlags, text: string): Promise<void> {
  await chooseProfile(name);
  print(flags, { inUse: name ?? null }, () => text);
  const stronger = ['KEELSON_BOOTSTRAP', 'KEELSON_PROFILE'].find((one) => process.env[one]);
  if (stronger) remark(`warning: ${stronger} is set in this shell, and comes first.`);
}

const describe = async (name: string) => ({
  name,
  inUse: name === (await profileInUse()),
  file: profilePath(name),
  values: await readProfile(name),
});

async function printProfile(name: string, flags: OutputFlags): Promise<void> {
  const found = await describe(name);
  const heading = `Profile ${quote(name)}${found.inUse ? ' (in use)' : ''}, in ${found.file}`;
  print(
    flags,
    found,
    () => `${heading}\n\n${table(['KEY', 'VALUE'], Object.entries(found.values))}`,
  );
}
