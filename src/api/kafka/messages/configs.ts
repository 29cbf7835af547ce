/** The messages that list, describe and alter settings. */
import { bool, defineApi, int8, listOf, string, structs } from '../codec/schema.ts';
import { errorCode, errorMessage, throttleTimeMs } from './shared-fields.ts';

const resource = { resourceType: int8, resourceName: string };
const value = string.nullable();

export const DescribeConfigs = defineApi({
  name: 'DescribeConfigs',
  key: 32,
  versions: [1, 4],
  flexibleSince: 4,
  request: {
    resources: structs({ ...resource, configurationKeys: listOf(string).nullable() }),
    includeSynonyms: bool.or(false),
    includeDocumentation: bool.since(3),
  },
  response: {
    throttleTimeMs,
    results: structs({
      errorCode,
      errorMessage,
      ...resource,
      configs: structs({
        name: string,
        value,
        readOnly: bool,
        configSource: int8.or(-1),
        isSensitive: bool,
        synonyms: structs({ name: string, value, source: int8 }),
        configType: int8.since(3),
        documentation: string.since(3).nullable(),
      }),
    }),
  },
});

const altered = { throttleTimeMs, responses: structs({ errorCode, errorMessage, ...resource }) };

export const AlterConfigs = defineApi({
  name: 'AlterConfigs',
  key: 33,
  versions: [0, 2],
  flexibleSince: 2,
  request: {
    resources: structs({ ...resource, configs: structs({ name: string, value }) }),
    validateOnly: bool.or(false),
  },
  response: altered,
});

export const IncrementalAlterConfigs = defineApi({
  name: 'IncrementalAlterConfigs',
  key: 44,
  versions: [0, 1],
  flexibleSince: 1,
  request: {
    resources: structs({
      ...resource,
      configs: structs({ name: string, configOperation: int8, value }),
    }),
    validateOnly: bool.or(false),
  },
  response: altered,
});

export const ListConfigResources = defineApi({
  name: 'ListConfigResources',
  key: 74,
  versions: [0, 1],
  flexibleSince: 0,
  request: { resourceTypes: listOf(int8).since(1) },
  response: {
    throttleTimeMs,
    errorCode,
    configResources: structs({ resourceName: string, resourceType: int8.since(1).or(16) }),
  },
});
