/** A node's settings from its file, its environment and `--set`, each over the one before. */
import { KeelsonError } from '../model/errors.ts';
import { quote } from '../model/ids.ts';
import { list } from '../model/setting-types.ts';
import { checkNodeSetting, unknownSettingMessage, type SettingTexts } from '../model/settings.ts';
import { readSetting } from './kafka-settings.ts';
import { readProperties, type Property } from './properties-file.ts';
import { withoutUnit } from './units.ts';

export interface Configuration {
  readonly texts: SettingTexts;
  /** Kafka's settings that have no meaning here, and variables that name no setting. */
  readonly ignored: readonly string[];
}

interface Sources {
  readonly file?: string | undefined;
  readonly environment: NodeJS.ProcessEnv;
  readonly set?: SettingTexts | undefined;
}

const PREFIX = 'KEELSON_';
const BOOTSTRAP_SERVERS = 'controller.quorum.bootstrap.servers';

/** Kubernetes gives every pod these for each service whose name starts with `keelson`. */
const serviceLink = /_(SERVICE_(HOST|PORT\w*)|PORT(_\d+_\w+)?)$/;

/** These tell commands how to reach a cluster. */
const forClients = /^KEELSON_(BOOTSTRAP|PROFILE|USER|PASSWORD|TLS|FROM|TO)(_|$)/;

const refusal = ({ place }: Property, reason: string) =>
  new KeelsonError('INVALID_CONFIG', `${place}: ${reason}`);

export async function gatherConfiguration(sources: Sources): Promise<Configuration> {
  const { file, environment, set = {} } = sources;
  const variables = fromEnvironment(environment);
  const properties = [
    ...(file === undefined ? [] : await readProperties(file)),
    ...variables,
    ...Object.entries(set).map(([key, value]) => ({ key, value, place: '--set' })),
  ];
  // As in Java, a line that a later one repeats does not count at all.
  const lastByKey = new Map(properties.map((property) => [property.key, property]));
  const lastOfEach = properties.filter((property) => lastByKey.get(property.key) === property);

  const texts: Record<string, string> = {};
  const ignored: string[] = [];
  const bootstrap = lastByKey.get(BOOTSTRAP_SERVERS);
  for (const property of lastOfEach) {
    const { key, value, place } = property;
    const reading = readSetting(key, value);
    if (reading.kind === 'refused') throw refusal(property, `${key} is refused. ${reading.reason}`);
    if (reading.kind === 'setting') {
      if (reading.isSecret && place === '--set') {
        throw refusal(
          property,
          `Other users can read arguments. Put ${key} in the file, or in a variable.`,
        );
      }
      const text = withoutUnit(reading.name, value, (expected) => {
        throw refusal(property, `${key} must be ${expected}, not ${quote(value)}.`);
      });
      const parsed = checkNodeSetting(reading.name, text);
      if (!parsed.ok) throw refusal(property, parsed.message);
      if (key === reading.name || !lastByKey.has(reading.name)) {
        texts[reading.name] = text;
      } else ignored.push(key);
    } else if (reading.kind === 'ignored' || property === bootstrap) ignored.push(key);
    else if (variables.includes(property)) ignored.push(place);
    else throw refusal(property, unknownSetting(property, properties));
  }
  if (bootstrap) checkBootstrapServers(bootstrap, texts);
  checkZooKeeper(lastByKey.get('zookeeper.connect'), texts);
  return { texts, ignored };
}

/** A line after a secret may be the rest of that secret, so it is not quoted. */
function unknownSetting(property: Property, properties: readonly Property[]): string {
  const { key = '' } = properties[properties.indexOf(property) - 1] ?? {};
  return /password$|[._]key$|jaas/.test(key) && property.place !== '--set'
    ? `This is not a setting. If ${key} goes on here, end each of its lines with a backslash.`
    : unknownSettingMessage('node', property.key);
}

/** Names are spelt as for Kafka's image: `_` is a dot, `__` an underscore and `___` a hyphen. */
function fromEnvironment(environment: NodeJS.ProcessEnv): Property[] {
  return Object.entries(environment)
    .filter(
      ([name]) => name.startsWith(PREFIX) && !serviceLink.test(name) && !forClients.test(name),
    )
    .map(([place, value = '']) => {
      const words = place.slice(PREFIX.length).toLowerCase();
      return { key: words.replaceAll(/_{1,3}/g, (run) => '._-'[run.length - 1]!), value, place };
    });
}

/** Nodes that meant to find each other this way would each found a cluster of their own. */
function checkBootstrapServers(property: Property, texts: SettingTexts): void {
  if (texts['controller.quorum.voters']?.trim()) return;
  const own = list.parse(`${texts['listeners'] ?? ''},${texts['advertised.listeners'] ?? ''}`)!;
  const isOwn = (server: string) => {
    const ending = server.replace(/^(localhost|127\.0\.0\.1):|^/, (local) => (local ? ':' : '//'));
    return own.some((listener) => listener.endsWith(ending));
  };
  if (list.parse(property.value)!.every(isOwn)) return;
  throw refusal(
    property,
    `${BOOTSTRAP_SERVERS} names other nodes, but not their ids. ` +
      'List the first voters in controller.quorum.voters, as id@host:port.',
  );
}

/** So would the brokers of one ZooKeeper, and clients would then write to whichever they reached. */
function checkZooKeeper(property: Property | undefined, texts: SettingTexts): void {
  if (!property?.value.trim() || texts['controller.quorum.voters']?.trim()) return;
  throw refusal(
    property,
    'Nodes do not find each other through ZooKeeper. List the first voters in ' +
      'controller.quorum.voters, as id@host:port, or remove zookeeper.connect for a cluster of one.',
  );
}
