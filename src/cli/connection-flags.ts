/** The flags that say how to reach a cluster securely. A password is never one of them. */
import { Option, type Command } from 'commander';
import type { SecurityOptions } from '../client/security.ts';
import { KeelsonError } from '../model/errors.ts';

const flags = [
  ['tls-ca', ' <file>', 'trust the authorities in this PEM file, and no others'],
  ['tls-cert', ' <file>', 'a client certificate, in PEM'],
  ['tls-key', ' <file>', 'its private key, if that is in another file'],
  ['tls-server-name', ' <name>', 'the name in the nodes’ certificates, if not their hosts'],
  ['user', ' <name>', 'sign in as this user'],
  ['password-file', ' <file>', 'a file with the password'],
] as const;

type FlagName = (typeof flags)[number][0];

const variableOf = (name: string) => `KEELSON_${name.toUpperCase().replaceAll('-', '_')}`;

/** `side` is for a command with two clusters: `from-` gives `--from-user` and `KEELSON_FROM_USER`. */
export function addSecurityFlags(command: Command, side = ''): Command {
  // Commander would take any value of this one's variable for "on".
  const onlyTls = `connect with TLS; the flags below imply it (env: ${variableOf(`${side}tls`)})`;
  command.addOption(new Option(`--${side}tls`, onlyTls).helpGroup('Security:'));
  for (const [name, value, meaning] of flags) {
    const orElse = name === 'password-file' ? `; or set ${variableOf(`${side}password`)}` : '';
    const option = new Option(`--${side}${name}${value}`, meaning + orElse);
    command.addOption(option.env(variableOf(side + name)).helpGroup('Security:'));
  }
  // Declared only to be refused: as an unknown flag, its value would be printed back.
  const refused = new Option(`--${side}password <text>`).hideHelp();
  return command.addOption(refused).on(`option:${side}password`, () => {
    command.error(
      `Other users can see a command's arguments. Give the password in ` +
        `${variableOf(`${side}password`)}, or with --${side}password-file.`,
    );
  });
}

/** Reads the files that the parsed flags name. */
export async function securityFromFlags(parsed: object, side = ''): Promise<SecurityOptions> {
  const { passwordIn, readSecretFile } = await import('../platform/tls/secret-files.ts');
  const valueOf = (name: FlagName | 'tls') =>
    (parsed as Record<string, string>)[new Option(`--${side}${name}`).attributeName()] || undefined;
  const variable = (name: string) => process.env[variableOf(side + name)] || undefined;
  const fileOf = async (name: FlagName) => {
    const path = valueOf(name);
    return path === undefined ? undefined : readSecretFile(`--${side}${name}`, path);
  };

  const user = valueOf('user');
  // A shell that has read admin.env would otherwise sign another user in with the admin's password.
  if (
    variable('password') &&
    variable('password-file') &&
    valueOf('password-file') === variable('password-file')
  ) {
    throw new KeelsonError(
      'INVALID_REQUEST',
      `Set either ${variableOf(`${side}password`)} or ${variableOf(`${side}password-file`)}, not both.`,
    );
  }
  const passwordFile = await fileOf('password-file');
  const password = passwordFile ? passwordIn(passwordFile) : variable('password');
  if ((user === undefined) !== (password === undefined)) {
    throw new KeelsonError(
      'INVALID_REQUEST',
      `Give both --${side}user and a password, in ${variableOf(`${side}password`)} or with --${side}password-file.`,
    );
  }
  const wantsTls = valueOf('tls') ?? !/^(0|false|no)$/i.test(variable('tls') ?? 'no');
  if (!wantsTls && !flags.some(([name]) => valueOf(name))) return {};
  const tls = {
    ca: (await fileOf('tls-ca'))?.content,
    cert: (await fileOf('tls-cert'))?.content,
    key: (await fileOf('tls-key'))?.content,
    keyPassword: variable('tls-key-password'),
    serverName: valueOf('tls-server-name'),
  };
  return { tls, user, password };
}
