/** Which cluster a command reaches, and as whom: from its flags, the environment and a profile. */
import type { SecurityOptions } from '../client/security.ts';
import { passwordIn, readSecretFile } from '../platform/tls/secret-files.ts';
import {
  DEFAULT_BOOTSTRAP,
  typedValue,
  valuesBy,
  variableOf,
  type ConnectionKey,
  type ConnectionValues,
} from './connection-flags.ts';
import { mistake } from './failure.ts';
import { profileInUse, readProfile } from './profiles.ts';

export interface Connection {
  readonly bootstrap: string;
  readonly security: SecurityOptions;
  /** The profile that gave the address, if one did. */
  readonly profile: string | undefined;
}

/** `side` is as for `addSecurityFlags`. */
export async function connectionOf(flags: object, side = ''): Promise<Connection> {
  const variable = (name: string) => process.env[variableOf(side + name)] || undefined;
  const typed = valuesBy((key) => typedValue(flags, side + key));
  const [dir, named] = [typedValue(flags, 'dir'), typedValue(flags, `${side}profile`)];
  // What a shell has set for one cluster must not be mixed into the profile of another.
  const given = { ...(named === undefined && valuesBy(variable)), ...typed };
  // Nor may the profile in use send its password to an address that was given apart from it.
  const mayStand = side === '' && (dir ?? given.bootstrap) === undefined;
  const profile = named ?? (mayStand ? await profileInUse() : undefined);

  let saved: ConnectionValues = {};
  if (dir !== undefined) {
    saved = await valuesOfFolder(dir);
    delete given.bootstrap;
  } else if (profile !== undefined) saved = await readProfile(profile);
  saved = withoutOtherIdentity(saved, given);

  if (variable('password') && (dir ?? named) === undefined) delete saved['password-file'];
  // A shell that has read admin.env would otherwise sign another user in with the admin's password.
  if (variable('password') && given['password-file'] && !typed['password-file']) {
    const [one, other] = [`${side}password`, `${side}password-file`].map(variableOf);
    throw mistake(`Set either ${one} or ${other}, not both.`);
  }
  const { bootstrap, ...values } = { ...saved, ...given };
  if (bootstrap === undefined && side !== '') {
    throw mistake(`Give --${side.slice(0, -1)} or --${side}profile.`);
  }
  return {
    bootstrap: bootstrap ?? DEFAULT_BOOTSTRAP,
    security: await securityOf(values, side, variable),
    profile: given.bootstrap === undefined ? profile : undefined,
  };
}

/** Every node of a local cluster and, if it is secure, its admin. */
export async function valuesOfFolder(dir: string): Promise<ConnectionValues> {
  const { ClusterFolder } = await import('./local-cluster/cluster-folder.ts');
  const { members, security } = ClusterFolder.open(dir);
  const bootstrap = members.map(({ grpc }) => grpc).join();
  if (!security) return { bootstrap };
  const { user } = await security.admin();
  return { bootstrap, 'tls-ca': security.caFile, user, 'password-file': security.passwordFile };
}

/** A saved password goes only with its user, and a saved key with its certificate. */
export function withoutOtherIdentity(
  saved: ConnectionValues,
  given: ConnectionValues,
): ConnectionValues {
  const differs = (key: ConnectionKey) => given[key] !== undefined && given[key] !== saved[key];
  const dropped = [
    ...(differs('user') || differs('tls-cert') ? ['user', 'password-file'] : []),
    ...(differs('tls-cert') ? ['tls-key'] : []),
  ];
  return valuesBy((key) => (dropped.includes(key) ? undefined : saved[key]));
}

async function securityOf(
  { tls: wantsTls = 'no', ...values }: ConnectionValues,
  side: string,
  variable: (name: string) => string | undefined,
): Promise<SecurityOptions> {
  const fileOf = async (key: keyof typeof values) => {
    const path = values[key];
    return path === undefined ? undefined : readSecretFile(`--${side}${key}`, path);
  };
  const { user } = values;
  const passwordFile = await fileOf('password-file');
  const password = passwordFile ? passwordIn(passwordFile) : user && variable('password');
  if ((user === undefined) !== (password === undefined)) {
    throw mistake(
      `Give both --${side}user and a password, in ${variableOf(`${side}password`)} or with --${side}password-file.`,
    );
  }
  if (/^(0|false|no)$/i.test(wantsTls) && Object.keys(values).length === 0) return {};
  const tls = {
    ca: (await fileOf('tls-ca'))?.content,
    cert: (await fileOf('tls-cert'))?.content,
    key: (await fileOf('tls-key'))?.content,
    keyPassword: variable('tls-key-password'),
    serverName: values['tls-server-name'],
  };
  return { tls, user, password };
}
