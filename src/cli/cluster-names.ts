import type { Admin } from '../client/admin.ts';
import type { CallOptions } from '../client/index.ts';

/** The names that the caller may see in a cluster, by the placeholder that stands for one in help. */
export const namesOf = {
  topic: async (admin, options) => (await admin.listTopics(options)).map(({ name }) => name),
  group: async (admin, options) => (await admin.listGroups(options)).map(({ group }) => group),
  'transactional-id': async (admin, options) =>
    (await admin.listTransactions(options)).map(({ transactionalId }) => transactionalId),
} satisfies Record<string, (admin: Admin, options?: CallOptions) => Promise<string[]>>;
