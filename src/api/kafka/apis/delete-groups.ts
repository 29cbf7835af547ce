/** DeleteGroups. */
import { coordinatorError } from '../error-codes.ts';
import { answering, HERE } from '../handler.ts';
import { DeleteGroups } from '../messages/groups.ts';
import { answerEach } from '../repeats.ts';

export const deleteGroups = answering(
  DeleteGroups,
  async (request, { operations, pace }, version) => ({
    results: await answerEach(pace, request.groupsNames, async (groupId) => {
      const result = await operations.groups.delete({ ...HERE, groupId });
      return { groupId, errorCode: coordinatorError(result, DeleteGroups, version) };
    }),
  }),
);
