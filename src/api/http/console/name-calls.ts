import { unwrap } from '../../../model/errors.ts';
import type { Operations } from '../../../model/operations.ts';
import { anywhere, call, oneOf, text } from './call.ts';
import { matcher, pageOf } from './paging.ts';
import { topicNames } from './topic-calls.ts';

const lists = {
  topic: topicNames,
  group: async ({ groups }: Operations) =>
    unwrap(await groups.list(anywhere)).map(({ groupId }) => groupId),
  transaction: async ({ transactions }: Operations) =>
    unwrap(await transactions.list(anywhere)).map(({ transactionalId }) => transactionalId),
};

export const nameCalls = {
  /** The first few that match, as suggestions. */
  names: call(
    { kind: oneOf('topic', 'group', 'transaction'), filter: text },
    async ({ kind, filter }, { operations }) =>
      pageOf((await lists[kind](operations)).filter(matcher(filter)), 0).rows,
  ),
};
