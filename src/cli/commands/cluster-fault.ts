import { InvalidArgumentError, Option, type Command } from 'commander';
import type { Aim } from '../../server/faults/aims.ts';
import type { Party } from '../../server/faults/proxy-network.ts';
import { command, type OutputFlags } from '../declare.ts';
import { durationMs, wholeNumber } from '../flag-values.ts';
import type { FaultSession } from '../local-cluster/fault-session.ts';

type Node = number | Aim;
type Side = (Party | Aim)[];

interface Flags extends OutputFlags {
  readonly dir: string;
  readonly from?: Side;
  readonly oneWay?: boolean;
  readonly by: number;
  readonly back?: boolean;
  readonly count: number;
}

const NODE_FORMS =
  'an id, controller, leader:TOPIC[/PARTITION], group:GROUP or txn:TRANSACTIONAL_ID';

function node(text: string): Node {
  if (/^\d{1,9}$/.test(text)) return Number(text);
  if (text === 'controller') return { role: text };
  const [, topic, partition = 0] = /^leader:([^/]+)(?:\/(\d{1,9}))?$/.exec(text) ?? [];
  if (topic) return { role: 'leader', topic, partition: Number(partition) };
  const [, kind, id] = /^(group|txn):(.+)$/s.exec(text) ?? [];
  if (id) return { role: kind === 'group' ? 'group-coordinator' : 'transaction-coordinator', id };
  throw new InvalidArgumentError(`It must be ${NODE_FORMS}.`);
}

/** A group's id may hold a comma, so only a list of plain words is split. */
const words = (text: string) => (/^(group|txn):/.test(text) ? [text] : text.split(/ *, */));

const nodes = (text: string, earlier: Node[] = []): Node[] => [
  ...earlier,
  ...words(text).map(node),
];

const side = (text: string, earlier: Side = []): Side => [
  ...earlier,
  ...words(text).map((word) => (word === 'clients' ? word : node(word))),
];

/** Every one of these commands ends by printing the faults that are in force. */
async function inSession(flags: Flags, work?: (session: FaultSession) => Promise<unknown>) {
  const { FaultSession } = await import('../local-cluster/fault-session.ts');
  const session = new FaultSession(flags.dir);
  await work?.(session);
  await session.printFaults(flags);
}

export function addFaultCommands(cluster: Command): void {
  const fault = cluster
    .command('fault')
    .description('Cause faults in a cluster that was made with --faults.');
  const faultCommand = (name: string, summary: string, ...examples: string[]) =>
    command(
      fault,
      name,
      summary,
      examples.map((rest) => `keelson cluster fault ${name} ${rest}--dir ./cluster`),
    ).requiredOption('--dir <dir>', 'the cluster’s folder');
  const nodeCommand = (
    [name, summary, example]: [string, string, string],
    work: (session: FaultSession, ids: number[], flags: Flags) => Promise<unknown>,
  ) =>
    faultCommand(name, summary, `${example} `)
      .argument('<node...>', NODE_FORMS, nodes)
      .action((named: Node[], flags: Flags) =>
        inSession(flags, async (session) => work(session, await session.resolve(named), flags)),
      );
  const linkCommand = (name: 'partition' | 'delay', summary: string, ...examples: string[]) =>
    faultCommand(name, summary, ...examples)
      .argument('<node...>', `${NODE_FORMS}; or clients`, side)
      .option('--from <node...>', 'the other side (default: every other node)', side)
      .option('--one-way', 'affect only what the first side sends')
      .action((named: Side, flags: Flags) =>
        inSession(flags, async (session) => {
          const from = flags.from && (await session.resolve(flags.from));
          const link = { side: await session.resolve(named), from, oneWay: flags.oneWay };
          await session.ask(name, { ...link, delayMs: flags.by });
        }),
      );
  const by = (meaning: string) =>
    new Option('--by <duration>', meaning).argParser(durationMs).makeOptionMandatory();

  nodeCommand(['kill', 'Kill nodes with SIGKILL.', 'leader:orders/0'], (session, ids) =>
    session.ask('kill', ids),
  );
  nodeCommand(
    ['start', 'Start nodes that are down, and wait for them to join.', '2'],
    (session, ids) => session.start(ids),
  );
  nodeCommand(['freeze', 'Stop nodes with SIGSTOP.', 'controller'], (session, ids) =>
    session.ask('freeze', ids),
  );
  nodeCommand(['thaw', 'Let frozen nodes run again.', '2'], (session, ids) =>
    session.ask('thaw', ids),
  );
  linkCommand(
    'partition',
    'Hold back all that passes between two sides.',
    '1 ',
    '1 --from 2 3 clients ',
  );
  linkCommand('delay', 'Delay all that passes between two sides.', '1 --by 200ms ').addOption(
    by('how much, in each direction'),
  );
  nodeCommand(['reset', 'Reset every connection of nodes.', 'group:billing'], (session, ids) =>
    session.ask('reset', ids),
  );
  nodeCommand(
    ['clock', 'Move the wall clock of nodes.', '2 --by 1h --back'],
    (session, ids, flags) =>
      session.ask('jumpClock', { ids, byMs: flags.back ? -flags.by : flags.by }),
  )
    .addOption(by('how far'))
    .option('--back', 'into the past');
  faultCommand(
    'drop-reply',
    'Let the next commit succeed, and reset its connection before the reply.',
    '',
  )
    .option('--count <n>', 'do so for this many commits, retries included', wholeNumber(0), 1)
    .action((flags: Flags) =>
      inSession(flags, (session) => session.ask('dropCommitReply', flags.count)),
    );
  faultCommand('heal', 'End every fault, and start the nodes that are down.', '').action(
    (flags: Flags) =>
      inSession(flags, async (session) => {
        await session.ask('mend', undefined);
        await session.start();
      }),
  );
  faultCommand(
    'status',
    'Show the faults in force, and the replies that were dropped.',
    '--json ',
  ).action((flags: Flags) => inSession(flags));
}
