import type { Command } from 'commander';
import type { Admin } from '../../client/admin.ts';
import type { TransactionDescription } from '../../client/index.ts';
import { KeelsonError } from '../../model/errors.ts';
import { quote } from '../../model/ids.ts';
import { clientCommand, type ClientFlags } from '../declare.ts';
import { wholeNumber } from '../flag-values.ts';
import { print, table } from '../output.ts';
import { withAdmin } from '../with-client.ts';

interface BlockingFlags extends ClientFlags {
  readonly blocking?: string;
  readonly partition?: number;
}

const timeOf = (timeMs: number) => new Date(timeMs).toJSON();

export function addTransactionCommands(program: Command, summary: string): void {
  const txn = program.command('txn').description(summary);

  clientCommand(
    txn,
    'list',
    'List the transactional ids, or the transactions that block readers.',
    ['keelson txn list', 'keelson txn list --blocking orders'],
  )
    .option('--blocking <topic>', 'the oldest open transaction in each partition of this topic')
    .option('-p, --partition <n>', 'with --blocking: this partition only', wholeNumber(0))
    .action((flags: BlockingFlags) =>
      withAdmin(flags, (client) =>
        flags.blocking === undefined
          ? listAll(client, flags)
          : listBlocking(client, flags.blocking, flags),
      ),
    );

  clientCommand(txn, 'describe <transactional-id>', 'Show the state of a transactional id.', [
    'keelson txn describe billing-1',
  ]).action(async (id: string, flags: ClientFlags) => {
    printTransaction(await withAdmin(flags, (client) => client.describeTransaction(id)), flags);
  });

  clientCommand(txn, 'abort [transactional-id]', 'Abort an open transaction.', [
    'keelson txn abort billing-1',
    'keelson txn abort --blocking orders --partition 2',
  ])
    .option('--blocking <topic>', 'in place of an id: the one that blocks readers of this topic')
    .option('-p, --partition <n>', 'with --blocking: in this partition', wholeNumber(0))
    .action(abort);
}

async function listAll(client: Admin, flags: ClientFlags): Promise<void> {
  const transactions = await client.listTransactions();
  const rows = transactions.map((row) => [row.transactionalId, row.producerId, row.state]);
  print(flags, { transactions }, () => table(['ID', 'PRODUCER', 'STATE'], rows));
}

async function listBlocking(client: Admin, topic: string, flags: BlockingFlags): Promise<void> {
  const transactions = await client.findBlockingTransactions(topic, { partition: flags.partition });
  const rows = transactions.map((row) => [
    row.partition,
    row.startOffset,
    row.transactionalId,
    row.producerId,
    row.producerEpoch,
    timeOf(row.lastTimestampMs),
  ]);
  const head = ['PARTITION', 'OFFSET', 'ID', 'PRODUCER', 'EPOCH', 'LAST-WRITE'];
  print(flags, { transactions }, () => table(head, rows));
}

async function abort(id: string | undefined, flags: BlockingFlags): Promise<void> {
  const { blocking, partition } = flags;
  const namesPartition = blocking !== undefined && partition !== undefined;
  if (id === undefined ? !namesPartition : blocking !== undefined) {
    const message = 'Give either a transactional id, or --blocking and --partition.';
    throw new KeelsonError('INVALID_REQUEST', message);
  }
  const aborted = await withAdmin(flags, async (client) => {
    const which = id ?? (await client.findBlockingTransactions(blocking!, { partition }))[0];
    return which !== undefined && client.abortTransaction(which);
  });
  print(flags, { aborted }, () =>
    aborted ? 'Aborted the transaction.' : 'No transaction was open.',
  );
}

function printTransaction(found: TransactionDescription, flags: ClientFlags): void {
  const { transactionalId, state, producerId, producerEpoch, coordinator, startTimeMs } = found;
  const partitions = found.partitions.map((row) => [row.topic, row.partition]);
  const began = startTimeMs === null ? '' : `, begun at ${timeOf(startTimeMs)}`;
  print(flags, found, () =>
    [
      `Transactional id ${quote(transactionalId)} (on node ${coordinator}): ${state}${began}`,
      `Producer ${producerId}, epoch ${producerEpoch}, timeout ${found.transactionTimeoutMs} ms`,
      ...(partitions.length > 0 ? ['', table(['TOPIC', 'PARTITION'], partitions)] : []),
    ].join('\n'),
  );
}
