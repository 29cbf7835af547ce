/** The messages that describe and change ACLs, quotas and SCRAM credentials. */
import { bool, bytes, defineApi, float64, int32, int8, string, structs } from '../codec/schema.ts';
import { errorCode, errorMessage, throttleTimeMs } from './shared-fields.ts';

const acls = { versions: [1, 3], flexibleSince: 2 } as const;

const aclFilter = {
  resourceTypeFilter: int8,
  resourceNameFilter: string.nullable(),
  patternTypeFilter: int8.or(3),
  principalFilter: string.nullable(),
  hostFilter: string.nullable(),
  operation: int8,
  permissionType: int8,
};

const resource = { resourceType: int8, resourceName: string };
const pattern = { ...resource, patternType: int8.or(3) };
const entry = { principal: string, host: string, operation: int8, permissionType: int8 };

export const DescribeAcls = defineApi({
  name: 'DescribeAcls',
  key: 29,
  ...acls,
  request: aclFilter,
  response: {
    throttleTimeMs,
    errorCode,
    errorMessage,
    resources: structs({ ...pattern, acls: structs(entry) }).or([]),
  },
});

export const CreateAcls = defineApi({
  name: 'CreateAcls',
  key: 30,
  ...acls,
  request: { creations: structs({ ...resource, resourcePatternType: int8.or(3), ...entry }) },
  response: { throttleTimeMs, results: structs({ errorCode, errorMessage }) },
});

export const DeleteAcls = defineApi({
  name: 'DeleteAcls',
  key: 31,
  ...acls,
  request: { filters: structs(aclFilter) },
  response: {
    throttleTimeMs,
    filterResults: structs({
      errorCode,
      errorMessage,
      matchingAcls: structs({ errorCode, errorMessage, ...pattern, ...entry }).or([]),
    }),
  },
});

const entity = structs({ entityType: string, entityName: string.nullable() });

export const DescribeClientQuotas = defineApi({
  name: 'DescribeClientQuotas',
  key: 48,
  versions: [0, 1],
  flexibleSince: 1,
  request: {
    components: structs({ entityType: string, matchType: int8, match: string.nullable() }),
    strict: bool.or(false),
  },
  response: {
    throttleTimeMs,
    errorCode,
    errorMessage,
    entries: structs({ entity, values: structs({ key: string, value: float64 }) }).nullable(),
  },
});

export const AlterClientQuotas = defineApi({
  name: 'AlterClientQuotas',
  key: 49,
  versions: [0, 1],
  flexibleSince: 1,
  request: {
    entries: structs({
      entity,
      ops: structs({ key: string, value: float64, remove: bool.or(false) }),
    }),
    validateOnly: bool.or(false),
  },
  response: { throttleTimeMs, entries: structs({ errorCode, errorMessage, entity }) },
});

export const DescribeUserScramCredentials = defineApi({
  name: 'DescribeUserScramCredentials',
  key: 50,
  versions: [0, 0],
  flexibleSince: 0,
  request: { users: structs({ name: string }).nullable() },
  response: {
    throttleTimeMs,
    errorCode,
    errorMessage,
    results: structs({
      user: string,
      errorCode,
      errorMessage,
      credentialInfos: structs({ mechanism: int8, iterations: int32 }).or([]),
    }).or([]),
  },
});

export const AlterUserScramCredentials = defineApi({
  name: 'AlterUserScramCredentials',
  key: 51,
  versions: [0, 0],
  flexibleSince: 0,
  request: {
    deletions: structs({ name: string, mechanism: int8 }).or([]),
    upsertions: structs({
      name: string,
      mechanism: int8,
      iterations: int32,
      salt: bytes,
      saltedPassword: bytes,
    }).or([]),
  },
  response: { throttleTimeMs, results: structs({ user: string, errorCode, errorMessage }) },
});
