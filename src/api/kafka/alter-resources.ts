/** What AlterConfigs and IncrementalAlterConfigs share. */
import { failure, type Result } from '../../model/errors.ts';
import { quote } from '../../model/ids.ts';
import type { Operations } from '../../model/operations.ts';
import { topicSettingTable } from '../../model/settings.ts';
import { errorFields } from './error-codes.ts';
import { DEFAULT_TIMEOUT_MS, type Context } from './handler.ts';
import { alterBroker, isThrottledReplicaList } from './move-throttles.ts';
import { changeEach, repeatedKeys } from './repeats.ts';
import { checkResource } from './rights.ts';
import { resourceTypes } from './setting-descriptions.ts';

const [SET, DELETE, APPEND, SUBTRACT] = [0, 1, 2, 3];

interface Alteration {
  readonly resourceType: number;
  readonly resourceName: string;
  readonly configs: readonly { name: string; value: string | null; configOperation?: number }[];
}

interface Mode {
  readonly replace: boolean;
  readonly validateOnly: boolean;
}

export async function alterResources(
  { operations, pace }: Context,
  resources: readonly Alteration[],
  mode: Mode,
) {
  const outcomes = await changeEach(
    pace,
    resources,
    ({ resourceType, resourceName }) => `${resourceType} ${resourceName}`,
    (resource) => alter(operations, resource, mode),
  );
  const responses = outcomes.map(({ item: { resourceType, resourceName }, result }) => ({
    ...errorFields(result),
    resourceType,
    resourceName,
  }));
  return { responses };
}

async function alter(
  operations: Operations,
  { resourceType, resourceName, configs }: Alteration,
  mode: Mode,
): Promise<Result<void>> {
  const refusal = checkResource(operations.access, 'AlterConfigs', resourceType, resourceName);
  if (refusal) return refusal;
  if (resourceType !== resourceTypes.TOPIC && resourceType !== resourceTypes.BROKER) {
    return failure('INVALID_REQUEST', 'Only topics and brokers have settings that can be altered.');
  }
  const [repeated] = repeatedKeys(configs, ({ name }) => name);
  if (repeated !== undefined)
    return failure('INVALID_REQUEST', `The setting ${quote(repeated)} is named more than once.`);

  const faulty = configs.find(
    ({ configOperation = SET }) => configOperation < SET || configOperation > SUBTRACT,
  );
  if (faulty) return failure('INVALID_REQUEST', `There is no operation ${faulty.configOperation}.`);
  const valueless = configs.find(
    ({ value, configOperation }) => value === null && configOperation !== DELETE,
  );
  if (valueless)
    return failure('INVALID_REQUEST', `The setting ${quote(valueless.name)} has no value.`);

  const textsFor = (operation: number) =>
    Object.fromEntries(
      configs
        .filter(({ configOperation = SET }) => configOperation === operation)
        .filter(({ name }) => !isThrottledReplicaList(name))
        .map(({ name, value }) => [name, value ?? '']),
    );
  const change = { set: textsFor(SET), unset: Object.keys(textsFor(DELETE)), ...mode };
  const lists = { append: textsFor(APPEND), subtract: textsFor(SUBTRACT) };
  if (resourceType === resourceTypes.TOPIC) {
    // MirrorMaker deletes every setting that has its default at the source, ours or not.
    const stored = operations.cluster.topicsByName.get(resourceName)?.settings ?? {};
    const unset = change.unset.filter((name) =>
      [topicSettingTable, stored].some((known) => Object.hasOwn(known, name)),
    );
    return operations.configureTopic(
      { name: resourceName, ...change, ...lists, unset },
      DEFAULT_TIMEOUT_MS,
    );
  }
  if (configs.some(({ configOperation = SET }) => configOperation >= APPEND)) {
    return failure('INVALID_CONFIG', 'A broker has no list that can be altered.');
  }
  return alterBroker(operations, resourceName, change);
}
