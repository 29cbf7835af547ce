/** Which node holds a role just now, as the cluster itself tells it. */
import type { Client } from '../../client/index.ts';
import { KeelsonError } from '../../model/errors.ts';

export type Aim =
  | { readonly role: 'controller' }
  | { readonly role: 'leader'; readonly topic: string; readonly partition: number }
  | { readonly role: 'group-coordinator' | 'transaction-coordinator'; readonly id: string };

export async function findHolder(client: Client, aim: Aim): Promise<number> {
  switch (aim.role) {
    case 'controller':
      return (await client.describeQuorum()).leaderId;
    case 'group-coordinator':
      return (await client.describeGroup(aim.id)).coordinator;
    case 'transaction-coordinator':
      return (await client.describeTransaction(aim.id)).coordinator;
    case 'leader': {
      const name = `${aim.topic}/${aim.partition}`;
      const found = (await client.describeTopic(aim.topic)).partitions[aim.partition];
      if (!found) throw new KeelsonError('UNKNOWN_PARTITION', `There is no partition ${name}.`);
      if (found.leader === null) throw new KeelsonError('NOT_LEADER', `${name} has no leader.`);
      return found.leader;
    }
  }
}
