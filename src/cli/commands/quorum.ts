import type { Command } from 'commander';
import type { Admin } from '../../client/admin.ts';
import { KeelsonError } from '../../model/errors.ts';
import { clientCommand, type ClientFlags } from '../declare.ts';
import { wholeNumber } from '../flag-values.ts';
import { print, table } from '../output.ts';
import { withAdmin } from '../with-client.ts';

const changes = [
  ['add-voter', 'addVoter', 'Make an observer a voter, once it has caught up.'],
  ['remove-voter', 'removeVoter', 'Make a voter an observer.'],
  ['transfer', 'transferQuorumLeadership', 'Hand the quorum’s leadership to a voter.'],
] as const;

export function addQuorumCommands(program: Command, summary: string): void {
  const quorum = program.command('quorum').description(summary);

  clientCommand(quorum, 'describe', 'Show the leader, the voters and the observers.', [
    'keelson quorum describe --json',
  ]).action((flags: ClientFlags) => withAdmin(flags, (client) => printQuorum(client, flags)));

  for (const [name, method, meaning] of changes) {
    clientCommand(quorum, name, meaning, [`keelson quorum ${name} 4`])
      .argument('<node>', 'the node’s id', wholeNumber(0))
      .action((nodeId: number, flags: ClientFlags) =>
        withAdmin(flags, async (client) => {
          await client[method](nodeId);
          await printQuorum(client, flags);
        }),
      );
  }

  clientCommand(quorum, 'replace-voter', 'Give a voter’s seat to an observer.', [
    'keelson quorum replace-voter 1 4',
  ])
    .argument('<old>', 'the voter’s id; it need not be running', wholeNumber(0))
    .argument('<new>', 'the observer’s id', wholeNumber(0))
    .action((oldId: number, newId: number, flags: ClientFlags) =>
      withAdmin(flags, async (client) => {
        await replaceVoter(client, oldId, newId);
        await printQuorum(client, flags);
      }),
    );
}

/** The new one is added first, so the quorum is never weaker. A second run does what is left. */
async function replaceVoter(client: Admin, oldId: number, newId: number): Promise<void> {
  const voters = (await client.describeQuorum()).voters.map(({ id }) => id);
  if (oldId === newId || !(voters.includes(oldId) || voters.includes(newId))) {
    const why = oldId === newId ? 'cannot replace itself' : 'is not a voter';
    throw new KeelsonError('INVALID_VOTER_CHANGE', `Node ${oldId} ${why}.`);
  }
  if (!voters.includes(newId)) await client.addVoter(newId);
  if (voters.includes(oldId)) await client.removeVoter(oldId);
}

async function printQuorum(client: Admin, flags: ClientFlags): Promise<void> {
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
