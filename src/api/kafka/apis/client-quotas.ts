/**
 * DescribeClientQuotas and AlterClientQuotas. Unlike Kafka, there are quotas on byte rates and on
 * a user's connections only, and none for an IP address.
 */
import {
  DEFAULT_ENTITY,
  type QuotaChange,
  type QuotaEntity,
} from '../../../model/access-operations.ts';
import { failure, success, type Result } from '../../../model/errors.ts';
import { quote } from '../../../model/ids.ts';
import type { Decoded } from '../codec/schema.ts';
import { errorFields, kafkaError } from '../error-codes.ts';
import { answering, DEFAULT_TIMEOUT_MS } from '../handler.ts';
import { AlterClientQuotas, DescribeClientQuotas } from '../messages/access.ts';
import { changeEach, repeatedKeys } from '../repeats.ts';

const [EXACT, DEFAULT, SPECIFIED] = [0, 1, 2];

const fieldOf = new Map<string, keyof QuotaEntity>([
  ['user', 'user'],
  ['client-id', 'clientId'],
]);

const invalid = (message: string) => failure('INVALID_REQUEST', message);

/** A null name is the default. */
const partsOf = (entity: QuotaEntity) =>
  [...fieldOf].flatMap(([entityType, field]) =>
    entity[field] === undefined ? [] : { entityType, entityName: entity[field] || null },
  );

export const describeClientQuotas = answering(
  DescribeClientQuotas,
  async ({ components, strict }, { operations }) => {
    const quotas = await operations.access.listQuotas(DEFAULT_TIMEOUT_MS);
    if (!quotas.ok) return errorFields(quotas);
    const odd = components.find(({ entityType: type }) => type !== 'ip' && !fieldOf.has(type));
    if (odd) {
      const errorMessage = `There is no entity type ${quote(odd.entityType)}.`;
      return { errorCode: kafkaError.UNSUPPORTED_VERSION, errorMessage };
    }
    const isMalformed =
      repeatedKeys(components, ({ entityType }) => entityType).size > 0 ||
      components.some(
        ({ matchType, match }) =>
          ![EXACT, DEFAULT, SPECIFIED].includes(matchType) ||
          (matchType === EXACT) === (match === null),
      );
    if (isMalformed) {
      return errorFields(invalid('Give each entity type once, with a name only if it is exact.'));
    }
    const entries = quotas.value
      .map((quota) => ({
        entity: partsOf(quota),
        values: Object.entries(quota.limits).map(([key, value]) => ({ key, value })),
      }))
      .filter(({ entity }) => !strict || entity.length === components.length)
      .filter(({ entity }) =>
        components.every(({ entityType, matchType, match }) =>
          entity.some(
            (part) =>
              part.entityType === entityType &&
              (matchType === SPECIFIED || part.entityName === match),
          ),
        ),
      );
    return { entries };
  },
);

type Entry = Decoded<typeof AlterClientQuotas.request>['entries'][number];

function changeOf({ entity: parts, ops }: Entry): Result<QuotaChange> {
  const entity: { -readonly [Field in keyof QuotaEntity]: string } = {};
  for (const { entityType, entityName } of parts) {
    const field = fieldOf.get(entityType);
    if (!field) return invalid(`Quotas are for a user or a client-id, not ${quote(entityType)}.`);
    if (field in entity || entityName === '') {
      return invalid(`The entity's ${entityType} is empty, or given twice.`);
    }
    entity[field] = entityName ?? DEFAULT_ENTITY;
  }
  const [repeated] = repeatedKeys(ops, ({ key }) => key);
  if (repeated !== undefined) return invalid(`${quote(repeated)} is named more than once.`);
  return success({
    ...entity,
    set: Object.fromEntries(
      ops.flatMap(({ key, value, remove }) => (remove ? [] : [[key, value]])),
    ),
    unset: ops.flatMap(({ key, remove }) => (remove ? key : [])),
  });
}

export const alterClientQuotas = answering(
  AlterClientQuotas,
  async ({ entries, validateOnly }, { operations, pace }) => {
    const outcomes = await changeEach(
      pace,
      entries,
      ({ entity }) =>
        entity
          .map((part) => JSON.stringify(part))
          .sort()
          .join(),
      (entry) => {
        const change = changeOf(entry);
        if (!change.ok) return change;
        return operations.access.changeQuota({ ...change.value, validateOnly }, DEFAULT_TIMEOUT_MS);
      },
    );
    return {
      entries: outcomes.map(({ item, result }) => ({
        entity: item.entity,
        ...errorFields(result),
      })),
    };
  },
);
