/** A caller's rights, as Kafka's replies show them. The guard decides; this only asks it early. */
import {
  aclOperations,
  isRefusal,
  resourceTable,
  type AccessOperations,
  type AclOperation,
  type ResourceType,
} from '../../model/access-operations.ts';
import type { TopicState } from '../../model/cluster.ts';
import { errorTable, unwrap } from '../../model/errors.ts';
import type { Operations } from '../../model/operations.ts';
import { unknownTopicError } from './error-codes.ts';
import { resourceTypes } from './setting-descriptions.ts';

const CURRENT_WAIT_MS = 2000;
const REFUSED = errorTable.TOPIC_AUTHORIZATION_FAILED.kafka;

const codeOfOperation = (operation: AclOperation): number => aclOperations.indexOf(operation) + 2;

/** A bit for each operation that the caller may carry out on the resource. */
export function authorizedOperations({ access }: Operations, type: ResourceType, name?: string) {
  if (type === 'cluster' && !access.permits('Describe', type)) return 0;
  const all: readonly AclOperation[] = resourceTable[type].operations;
  return all
    .filter((operation) => access.permits(operation, type, name))
    .reduce((bits, operation) => bits | (1 << codeOfOperation(operation)), 0);
}

/** The topic that a request names in order to do that, or the error to report for it. */
export function topicFor(
  { access }: Operations,
  operation: AclOperation,
  key: string,
  byId = false,
): TopicState | number {
  const found = access.findTopic(operation, key, byId);
  if (!found) return unknownTopicError(byId);
  if (!('ok' in found)) return found;
  // A node that is unsure of its ACLs sends the client to look for another.
  return errorTable[isRefusal(found) ? found.code : 'NOT_LEADER'].kafka;
}

/** For a resource of the config APIs. The settings of brokers and their loggers are the cluster's. */
export function checkResource(
  access: AccessOperations,
  operation: AclOperation,
  type: number,
  name: string,
) {
  if (type === resourceTypes.TOPIC) return access.check(operation, 'topic', name);
  if (type === resourceTypes.GROUP) return access.check(operation, 'group', name);
  return access.check(operation, 'cluster');
}

export const isTopicRefusal = (found: TopicState | number): found is typeof REFUSED =>
  found === REFUSED;

/**
 * A list of topics has no error for "ask again", and an empty one would be believed. So if the node
 * stays unsure of its ACLs this throws, which closes the connection and sends the client elsewhere.
 */
export async function untilRightsAreKnown({ access }: Operations): Promise<void> {
  unwrap(await access.whenCurrent(CURRENT_WAIT_MS));
}
