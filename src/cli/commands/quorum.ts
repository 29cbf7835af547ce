import type { Command } from 'commander';
import type { Client } from '../../client/index.ts';
import { clientCommand, withClient, type ClientFlags } from '../declare.ts';
import { wholeNumber } from '../flag-values.ts';
import { print, table } from '../output.ts';

const changes = [
  ['add-voter', 'addVoter', 'Make an observer a voter, once it has caught up.'],
  ['remove-voter', 'removeVoter', 'Make a voter an observer.'],
  ['transfer', 'transferQuorumLeadership', 'Hand the quorum’s leadership to a voter.'],
] as const;

export function addQuorumCommands(program: Command): void {
  const quorum = program.command('quorum').description('Inspect and change the metadata quorum.');

  clientCommand(quorum, 'describe', 'Show the leader, the voters and the observers.', [
    'keelson quorum describe --json',
  ]).action((flags: ClientFlags) => withClient(flags, (client) => printQuorum(client, flags)));

  for (const [name, method, summary] of changes) {
    clientCommand(quorum, name, summary, [`keelson quorum ${name} 4`])
      .argument('<node>', 'the node’s id', wholeNumber(0))
      .action((nodeId: number, flags: ClientFlags) =>
        withClient(flags, async (client) => {
          await client[method](nodeId);
          await printQuorum(client, flags);
        }),
      );
  }
}

async function printQuorum(client: Client, flags: ClientFlags): Promise<void> {
  const quorum = await client.describeQuorum();
  const { leaderId, epoch, highWatermark, voters, observers } = quorum;
  const rows = (members: typeof voters, role: string) =>
    members.map(({ id, endOffset, silentMs, diskId }) => [
      id,
      id === leaderId ? 'leader' : role,
      endOffset,
      silentMs,
      diskId,
    ]);
  print(flags, quorum, () =>
    [
      `Node ${leaderId} leads epoch ${epoch}. The high watermark is ${highWatermark}.`,
      table(
        ['NODE', 'ROLE', 'END-OFFSET', 'SILENT-MS', 'DISK'],
        [...rows(voters, 'voter'), ...rows(observers, 'observer')],
      ),
    ].join('\n\n'),
  );
}
