/** The table of settings, as Kafka's config APIs show it. */
import { secret, Secret } from '../../model/secret.ts';
import type { NodeAddress } from '../../model/setting-types.ts';
import {
  defaultReplicaCount,
  minInSyncReplicas,
  nodeSettingTable,
  parseTopicSettings,
  topicSettingTable,
  type NodeSettings,
  type Setting,
  type SettingTexts,
} from '../../model/settings.ts';
import { unwrap } from '../../model/errors.ts';

export const resourceTypes = {
  TOPIC: 2,
  BROKER: 4,
  BROKER_LOGGER: 8,
  CLIENT_METRICS: 16,
  GROUP: 32,
} as const;

const sources = { TOPIC: 1, STATIC_BROKER: 4, DEFAULT: 5 } as const;
const configTypes = { flag: 1, text: 2, integer: 3, long: 5, fraction: 6, list: 7 } as const;

interface Synonym {
  readonly name: string;
  readonly value: string | null;
  readonly source: number;
}

export interface SettingDescription {
  readonly name: string;
  readonly value: string | null;
  readonly readOnly: boolean;
  readonly configSource: number;
  readonly isSensitive: boolean;
  /** Every value that it has, the one in force first. */
  readonly synonyms: readonly Synonym[];
  readonly configType: number;
  readonly documentation: string;
}

type NodeSettingName = keyof NodeSettings;

function textOf(value: NodeSettings[NodeSettingName]): string | null {
  if (value === null || value instanceof Secret) return null;
  // Tools know "never" as Java's largest long, which is also how it may be set.
  if (value === Number.MAX_SAFE_INTEGER) return '9223372036854775807';
  if (typeof value !== 'object') return String(value);
  const itemText = (item: string | NodeAddress) =>
    typeof item === 'string' ? item : `${item.id}@${item.address}`;
  return value.map(itemText).join(',');
}

/** Tools parse these values, so a default that is worked out from others is shown worked out. */
function nodeSynonyms(node: NodeSettings, name: NodeSettingName, replicaCount: number): Synonym[] {
  const value = textOf(node[name]);
  const byDefault = textOf(nodeSettingTable[name].default);
  const unset = () => ({ ...node, [name]: null });
  const workedOut: Partial<Record<NodeSettingName, () => number>> = {
    'default.replication.factor': () => defaultReplicaCount(unset()),
    'min.insync.replicas': () =>
      minInSyncReplicas(unwrap(parseTopicSettings({}, unset())), replicaCount),
  };
  const fallback = {
    name,
    value: byDefault ?? textOf(workedOut[name]?.() ?? null),
    source: sources.DEFAULT,
  };
  return value === byDefault
    ? [fallback]
    : [{ name, value, source: sources.STATIC_BROKER }, fallback];
}

function describe(
  name: string,
  setting: Setting<unknown>,
  synonyms: Synonym[],
  readOnly: boolean,
): SettingDescription {
  const isLong =
    setting.type.name === 'integer' && setting.type.parse(String(2 ** 31)) !== undefined;
  return {
    name,
    value: synonyms[0]?.value ?? null,
    readOnly,
    configSource: synonyms[0]?.source ?? sources.DEFAULT,
    isSensitive: setting.type === secret,
    synonyms,
    configType: configTypes[isLong ? 'long' : setting.type.name],
    documentation: setting.meaning,
  };
}

export const describeNodeSettings = (node: NodeSettings): SettingDescription[] =>
  Object.entries(nodeSettingTable).map(([name, setting]) =>
    describe(
      name,
      setting,
      nodeSynonyms(node, name as NodeSettingName, defaultReplicaCount(node)),
      true,
    ),
  );

export const describeTopicSettings = (
  node: NodeSettings,
  own: SettingTexts,
  replicaCount: number,
): SettingDescription[] =>
  Object.entries(topicSettingTable).flatMap(([name, setting]) => {
    // Kafka has no such setting, so its tools see one only where it is set.
    if (!setting.nodeName && own[name] === undefined) return [];
    const synonyms = setting.nodeName ? nodeSynonyms(node, setting.nodeName, replicaCount) : [];
    const value = own[name]?.trim();
    if (value !== undefined) synonyms.unshift({ name, value, source: sources.TOPIC });
    return describe(name, setting, synonyms, false);
  });
