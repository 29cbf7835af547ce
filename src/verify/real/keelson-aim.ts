import type { Client } from '../../client/index.ts';
import { KeelsonError } from '../../model/errors.ts';
import { findHolder, type Aim } from '../../server/faults/aims.ts';
import type { SeededRandom } from '../simulator/seeded-random.ts';
import { orRefusal } from '../workloads/recorder.ts';
import type { AimName, Victim } from './nemesis.ts';

/** Roles in a Keelson cluster, over the topics, groups and transactional ids that have this prefix. */
async function rolesOf(client: Client, aim: AimName, prefix: string, random: SeededRandom) {
  const isOwn = (name: string) => name.startsWith(prefix);
  switch (aim) {
    case 'random':
      return [];
    case 'controller':
      return [{ role: aim }];
    case 'leader':
      return (await client.listTopics())
        .filter(({ name, internal }) => isOwn(name) && !internal)
        .map(({ name: topic, partitionCount }) => {
          return { role: aim, topic, partition: random.integer(0, partitionCount - 1) };
        });
    case 'coordinator': {
      const [groups, producers] = await Promise.all([
        client.listGroups(),
        client.listTransactions(),
      ]);
      return [
        ...groups.map(({ group: id }) => ({ role: 'group-coordinator', id }) as const),
        ...producers.map(
          ({ transactionalId: id }) => ({ role: 'transaction-coordinator', id }) as const,
        ),
      ].filter(({ id }) => isOwn(id));
    }
  }
}

/** `nodes` gives each id's address. */
export const keelsonAim =
  (client: Client, nodes: () => ReadonlyMap<number, string>, prefix = '') =>
  async (aim: AimName, random: SeededRandom): Promise<Victim> => {
    const find = async () => {
      const roles: Aim[] = await rolesOf(client, aim, prefix, random);
      return roles.length > 0 ? findHolder(client, random.pick(roles)) : undefined;
    };
    const holder = await orRefusal(find());
    return victimAmong(nodes(), holder instanceof KeelsonError ? undefined : holder, aim, random);
  };

export function victimAmong(
  nodes: ReadonlyMap<number, string>,
  holder: number | undefined,
  aim: AimName,
  random: SeededRandom,
): Victim {
  const isKnown = holder !== undefined && nodes.has(holder);
  const id = isKnown ? holder : random.pick([...nodes.keys()]);
  return { id, address: nodes.get(id)!, aim: isKnown ? aim : 'random' };
}
