/** The throttles on moves, as the settings through which Kafka's reassignment tool works them. */
import type { BrokerState } from '../../model/cluster.ts';
import { failure, success, type Result } from '../../model/errors.ts';
import { quote } from '../../model/ids.ts';
import type { Operations } from '../../model/operations.ts';
import { integer } from '../../model/setting-types.ts';
import type { SettingTexts } from '../../model/settings.ts';
import { DEFAULT_TIMEOUT_MS } from './handler.ts';
import type { SettingDescription } from './setting-descriptions.ts';

const rates = new Map([
  ['leader.replication.throttled.rate', 'sendRate'],
  ['follower.replication.throttled.rate', 'receiveRate'],
] as const);

/** The tool clears it with the others. A node has one data folder, so it limits nothing. */
const LOG_DIRS_RATE = 'replica.alter.log.dirs.io.max.bytes.per.second';
const [DYNAMIC_BROKER_SOURCE, LONG_TYPE] = [2, 5];
const rateType = integer(1);

/** Every replica that a move adds is throttled, and no other, so these lists are not kept. */
export const isThrottledReplicaList = (name: string): boolean =>
  /^(leader|follower)\.replication\.throttled\.replicas$/.test(name);

interface Change {
  readonly set: SettingTexts;
  readonly unset: readonly string[];
  readonly replace: boolean;
  readonly validateOnly: boolean;
}

/** An empty name stands for every broker. */
export async function alterBroker(
  { placement }: Operations,
  name: string,
  { set, unset, replace, validateOnly }: Change,
): Promise<Result<void>> {
  const nodeId = name === '' ? undefined : integer(0, 2 ** 31 - 1).parse(name);
  if (name !== '' && nodeId === undefined) {
    return failure('INVALID_REQUEST', `${quote(name)} is not the id of a broker.`);
  }
  const known: string[] = [...rates.keys(), LOG_DIRS_RATE];
  const other = [...Object.keys(set), ...unset].find((setting) => !known.includes(setting));
  if (other !== undefined) {
    const message = `${quote(other)} cannot be altered. A broker reads its settings when it starts, but for the throttles on moves.`;
    return failure('INVALID_REQUEST', message);
  }
  const throttle: { sendRate?: number; receiveRate?: number } = {};
  for (const [setting, field] of rates) {
    const text = set[setting];
    const rate = text === undefined ? 0 : rateType.parse(text.trim());
    if (rate === undefined) {
      return failure(
        'INVALID_CONFIG',
        `${setting} must be ${rateType.expects}, not ${quote(text!)}.`,
      );
    }
    if (rate > 0 || replace || unset.includes(setting)) throttle[field] = rate;
  }
  const result = await placement.throttleMoves(
    { nodeId, ...(!validateOnly && throttle) },
    DEFAULT_TIMEOUT_MS,
  );
  // The tool also clears the throttles of brokers that its plan has emptied, and that may be gone.
  const isMoot = !result.ok && result.code === 'UNKNOWN_BROKER' && Object.keys(set).length === 0;
  return isMoot ? success(undefined) : result;
}

/** Those that are set. */
export const describeThrottles = (broker: BrokerState | undefined): SettingDescription[] =>
  [...rates].flatMap(([name, field]) => {
    if (!broker?.[field]) return [];
    const value = String(broker[field]);
    return {
      name,
      value,
      readOnly: false,
      configSource: DYNAMIC_BROKER_SOURCE,
      isSensitive: false,
      synonyms: [{ name, value, source: DYNAMIC_BROKER_SOURCE }],
      configType: LONG_TYPE,
      documentation: 'A throttle on the replicas that are being moved, in bytes a second.',
    };
  });
