import { Option, type Command } from 'commander';
import { clientCommand, type ClientFlags } from '../declare.ts';
import { durationMs, repeated, wholeNumber } from '../flag-values.ts';
import { nodeList, throttleRate, type MoveFlags } from '../placement/flags.ts';

const moving = () => import('../placement/move-replicas.ts');
const retiring = () => import('../placement/retire-nodes.ts');

const nodes = (text: string, earlier: number[] = []) => [...earlier, ...nodeList(text)];

export function addPlacementCommands(cluster: Command): void {
  const command = (name: string, summary: string, lines: string[]) =>
    clientCommand(
      cluster,
      name,
      summary,
      lines.map((line) => `keelson cluster ${line}`),
    );
  const moveCommand = (...declaration: Parameters<typeof command>) =>
    command(...declaration)
      .option('--dry-run', 'show the moves, and make none; with --json, as a plan file')
      .option('--throttle <rate>', 'first set every broker’s throttle, such as 50MB', throttleRate);
  const noWait = () => new Option('--no-wait', 'return once the moves have begun');
  const partition = () =>
    new Option('-p, --partition <n>', 'this partition of the topic only').argParser(wholeNumber(0));

  command('health', 'Say what is wrong and what to do. Exits with 1 for a warning, 2 for worse.', [
    'health --dir ./cluster',
  ]).action(async (flags: ClientFlags) => {
    const { printHealth } = await import('../placement/print-health.ts');
    await printHealth(flags);
  });

  moveCommand('rebalance', 'Even out replicas, racks and leaders, with few moves.', [
    'rebalance --dry-run',
    'rebalance --topic events --throttle 50MB',
  ])
    .option('-t, --topic <topic>', 'this topic only; may be repeated', repeated)
    .addOption(noWait())
    .action(async (flags: MoveFlags) => (await moving()).rebalance(flags));

  moveCommand('move', 'Move a partition, change a replica count, or carry out a plan file.', [
    'move events --partition 0 --to 4,2,3',
    'move events --replicas 3',
    'move --plan reassignment.json',
  ])
    .argument('[topic]', 'the topic’s name')
    .addOption(partition())
    .option('--to <nodes>', 'the new replicas, with commas, the preferred leader first', nodeList)
    .option('-r, --replicas <n>', 'give every partition this many replicas', wholeNumber(1))
    .option('--plan <file>', 'a plan in the JSON format of kafka-reassign-partitions')
    .addOption(noWait())
    .action(async (topic: string | undefined, flags: MoveFlags) =>
      (await moving()).move(topic, flags),
    );

  command('moves', 'Show the moves under way.', ['moves', 'moves --wait'])
    .option('--wait', 'return only once they have all ended')
    .action(async (flags: MoveFlags) => (await moving()).printMoves(flags));

  command('cancel', 'Take moves back: all, or those of a topic.', [
    'cancel',
    'cancel events --partition 0',
  ])
    .argument('[topic]', 'the topic’s name')
    .addOption(partition())
    .action(async (topic: string | undefined, flags: MoveFlags) =>
      (await moving()).cancel(topic, flags),
    );

  command('throttle', 'Limit how fast each broker sends and receives moving replicas.', [
    'throttle 20MB',
    'throttle default',
  ])
    .argument('<rate>', 'bytes a second, such as 50MB or 1GiB, or "default"', throttleRate)
    .option('--node <id>', 'this broker only', wholeNumber(0))
    .action(async (rate: number, flags: ClientFlags) => (await moving()).throttle(rate, flags));

  command('elect', 'Give partitions back to their preferred replicas.', ['elect', 'elect events'])
    .argument('[topic]', 'the topic’s name')
    .addOption(partition())
    .action(async (topic: string | undefined, flags: MoveFlags) =>
      (await moving()).elect(topic, flags),
    );

  moveCommand('drain', 'Move every replica off these brokers, and keep new ones off.', [
    'drain 4 5',
    'drain 4 --undo',
  ])
    .argument('<nodes...>', 'their ids', nodes)
    .addOption(
      new Option('--undo', 'let them take replicas again').conflicts(['dryRun', 'throttle']),
    )
    .addOption(noWait())
    .action(async (ids: number[], flags: MoveFlags) => (await retiring()).drain(ids, flags));

  moveCommand(
    'remove',
    'Drain these nodes, take their votes, and forget them once they have stopped.',
    ['remove 4 5 --dir ./cluster'],
  )
    .argument('<nodes...>', 'their ids', nodes)
    .action(async (ids: number[], flags: MoveFlags) => (await retiring()).remove(ids, flags));

  command('restart', 'Restart the nodes in turn, each once the others can do without it.', [
    'restart --dir ./cluster',
    `restart --command 'ssh "$NODE_HOST" sudo systemctl restart keelson'`,
  ])
    .option('--command <shell>', 'what restarts one node, which $NODE_ID and $NODE_HOST name')
    .option('--node <id>', 'this node only; may be repeated', nodes)
    .option(
      '--allow-downtime',
      'also restart a node that some partition or the quorum cannot spare',
    )
    .addOption(
      new Option('--patience <duration>', 'how long to wait for one node: before, during and after')
        .argParser(durationMs)
        .default(600_000, '10m'),
    )
    .action(async (flags: ClientFlags & { patience: number }) => {
      const { restartInTurn } = await import('../placement/rolling-restart.ts');
      await restartInTurn(flags);
    });

  command('recover', 'Show what it would cost to go on without lost voters or replicas.', [
    'recover',
    'recover --accept-loss 3fa29c1e',
  ])
    .option('--accept-loss <code>', 'go on; the code is printed with what would be lost')
    .option('-t, --topic <topic>', 'this topic’s partitions only; may be repeated', repeated)
    .action(async (flags: ClientFlags) => {
      const { recover } = await import('../placement/recover.ts');
      await recover(flags);
    });
}
