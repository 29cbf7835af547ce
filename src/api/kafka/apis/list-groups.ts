/** ListGroups, of those that this broker coordinates. */
import { kafkaError } from '../error-codes.ts';
import { answering, HERE } from '../handler.ts';
import { ListGroups } from '../messages/groups.ts';

/** An empty filter passes everything, and case does not count. */
function filterBy(filter: readonly string[]) {
  const wanted = new Set(filter.map((text) => text.trim().toLowerCase()));
  return (text: string) => wanted.size === 0 || wanted.has(text.toLowerCase());
}

export const listGroups = answering(ListGroups, async (request, { operations }) => {
  const result = await operations.groups.list(HERE);
  // This broker was asked by name, so the client has no coordinator to look up.
  if (!result.ok) return { errorCode: kafkaError.COORDINATOR_LOAD_IN_PROGRESS, groups: [] };
  const hasState = filterBy(request.statesFilter);
  const hasType = filterBy(request.typesFilter);
  const groups = result.value
    .filter(({ state, type }) => hasState(state) && hasType(type))
    .map(({ groupId, protocolType, state, type }) => ({
      groupId,
      protocolType,
      groupState: state,
      groupType: type,
    }));
  return { groups };
});
