/** What AlterConfigs and IncrementalAlterConfigs share. */
import { failure, type Result } from '../../model/errors.ts';
import { quote } from '../../model/ids.ts';
import type { Operations } from '../../model/operations.ts';
import { errorFields } from './error-codes.ts';
import { DEFAULT_TIMEOUT_MS, type Context } from './handler.ts';
import { changeEach, repeatedKeys } from './repeats.ts';
import { resourceTypes } from './setting-descriptions.ts';

const configOperations = { SET: 0, DELETE: 1, APPEND: 2, SUBTRACT: 3 } as const;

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
  if (resourceType !== resourceTypes.TOPIC) {
    return failure(
      'INVALID_REQUEST',
      'Only the settings of a topic can be altered. A broker reads its settings when it starts.',
    );
  }
  const [repeated] = repeatedKeys(configs, ({ name }) => name);
  if (repeated !== undefined)
    return failure('INVALID_REQUEST', `The setting ${quote(repeated)} is named more than once.`);

  const set: [name: string, value: string][] = [];
  const unset: string[] = [];
  for (const { name, value, configOperation = configOperations.SET } of configs) {
    if (configOperation === configOperations.DELETE) {
      unset.push(name);
    } else if (value === null) {
      return failure('INVALID_REQUEST', `The setting ${quote(name)} has no value.`);
    } else if (configOperation === configOperations.SET) {
      set.push([name, value]);
    } else if (
      configOperation === configOperations.APPEND ||
      configOperation === configOperations.SUBTRACT
    ) {
      return failure('INVALID_CONFIG', `The setting ${quote(name)} is not a list.`);
    } else {
      return failure('INVALID_REQUEST', `There is no operation ${configOperation}.`);
    }
  }
  return operations.configureTopic(
    { name: resourceName, set: Object.fromEntries(set), unset, ...mode },
    DEFAULT_TIMEOUT_MS,
  );
}
