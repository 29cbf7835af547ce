/** Why a button is off. It only saves a futile try: every operation checks its caller by itself. */
import type { AclOperation, ResourceType } from '../../../model/access-operations.ts';
import { isInternalTopic } from '../../../model/internal-topics.ts';
import type { Operations } from '../../../model/operations.ts';

export function obstacleTo(
  { access }: Operations,
  operation: AclOperation,
  type: ResourceType,
  name?: string,
): string | undefined {
  if (type === 'topic' && operation !== 'AlterConfigs' && isInternalTopic(name!)) {
    return 'An internal topic belongs to its coordinators.';
  }
  if (access.permits(operation, type, name)) return undefined;
  return `You lack the right ${operation} on this ${type.replace('-', ' ')}.`;
}
