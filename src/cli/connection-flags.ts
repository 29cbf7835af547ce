/** The flags that say how to reach a cluster. A password is never one of them. */
import { Option, type Command } from 'commander';
import { addresses } from './flag-values.ts';

export const DEFAULT_BOOTSTRAP = '127.0.0.1:7090';

const securityFlags = [
  ['tls', '', 'connect with TLS; the flags below imply it'],
  ['tls-ca', ' <file>', 'trust the authorities in this PEM file, and no others'],
  ['tls-cert', ' <file>', 'a client certificate, in PEM'],
  ['tls-key', ' <file>', 'its private key, if that is in another file'],
  ['tls-server-name', ' <name>', 'the name in the nodes’ certificates, if not their hosts'],
  ['user', ' <name>', 'sign in as this user'],
  ['password-file', ' <file>', 'a file with the password'],
] as const;

/** Each is a flag, a variable and a key of a profile. */
export const connectionKeys = ['bootstrap', ...securityFlags.map(([key]) => key)] as const;

export type ConnectionKey = (typeof connectionKeys)[number];
export type ConnectionValues = Partial<Record<ConnectionKey, string>>;

export const isFileKey = (key: string): boolean =>
  securityFlags.some(([name, value]) => name === key && value === ' <file>');

export const variableOf = (name: string): string =>
  `KEELSON_${name.toUpperCase().replaceAll('-', '_')}`;

/** Commander is not told of the variables, so what it parses is only what was typed. */
const withVariable = (meaning: string, name: string) => `${meaning} (env: ${variableOf(name)})`;

export const typedValue = (parsed: object, flag: string): string | undefined =>
  (parsed as Partial<Record<string, string | true>>)[
    new Option(`--${flag}`).attributeName()
  ]?.toString();

export const valuesBy = (find: (key: ConnectionKey) => string | undefined): ConnectionValues =>
  Object.fromEntries(connectionKeys.map((key) => [key, find(key)]).filter(([, value]) => value));

export const bootstrapFlag = (meaning: string): Option =>
  new Option('-b, --bootstrap <host:port>', meaning).argParser(addresses);

export const profileFlag = (side = ''): Option =>
  new Option(`--${side}profile <profile>`, 'reach the cluster as this saved profile says');

export function addAddressFlags(command: Command): Command {
  const meaning = `the gRPC address of any node, or several with commas (default: ${DEFAULT_BOOTSTRAP})`;
  return command
    .addOption(bootstrapFlag(withVariable(meaning, 'bootstrap')).helpGroup('Connection:'))
    .addOption(
      new Option('--dir <dir>', 'a local cluster’s folder, in place of --bootstrap')
        .conflicts(['bootstrap', 'profile'])
        .helpGroup('Connection:'),
    );
}

/** `side` is for a command with two clusters: `from-` gives `--from-user` and `KEELSON_FROM_USER`. */
export function addSecurityFlags(command: Command, side = ''): Command {
  for (const [name, value, meaning] of securityFlags) {
    const orElse = name === 'password-file' ? `; or set ${variableOf(`${side}password`)}` : '';
    const help = withVariable(meaning + orElse, side + name);
    command.addOption(new Option(`--${side}${name}${value}`, help).helpGroup('Security:'));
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
