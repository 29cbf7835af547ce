import { InvalidArgumentError, Option, type Command } from 'commander';
import type { Client } from '../../client/index.ts';
import { USER_PREFIX } from '../../model/access.ts';
import { DEFAULT_ENTITY, WILDCARD, type QuotaEntity } from '../../model/access-operations.ts';
import { KeelsonError } from '../../model/errors.ts';
import { clientCommand, type ClientFlags } from '../declare.ts';
import { byteRate, wholeNumber } from '../flag-values.ts';
import { print, size, table } from '../output.ts';
import { withClient } from '../with-client.ts';
import { asPrincipal } from './acl.ts';

/** Commander turns a parser's null into an empty text, so "no limit" keeps its word. */
type Limit = number | 'none';

interface QuotaFlags extends ClientFlags {
  readonly principal?: string;
  readonly defaultUser?: boolean;
  readonly clientId?: string;
  readonly defaultClientId?: boolean;
  readonly producerByteRate?: Limit;
  readonly consumerByteRate?: Limit;
  readonly maxConnections?: Limit;
}

const rateLimit = byteRate('none', 'none');

const connectionCount = (text: string): Limit => (text === 'none' ? text : wholeNumber(1)(text));

function name(text: string): string {
  if (text !== '' && text !== WILDCARD) return text;
  throw new InvalidArgumentError('It must be one name. For all, there is a --default flag.');
}

const userName = (text: string) => name(asPrincipal(text).slice(USER_PREFIX.length));

const withEntity = (command: Command) =>
  command
    .option('--principal <name>', 'a user, as alice or User:alice', userName)
    .addOption(
      new Option('--default-user', 'each user with no quota of its own').conflicts('principal'),
    )
    .option('--client-id <id>', 'a client id', name)
    .addOption(new Option('--default-client-id', 'each client id with none').conflicts('clientId'));

export function addQuotaCommands(program: Command, summary: string): void {
  const quota = program.command('quota').description(summary);

  withEntity(
    clientCommand(quota, 'set', 'Set limits. Those left out stay, and "none" removes one.', [
      'keelson quota set --principal shop --producer-byte-rate 10MB --max-connections 50',
      'keelson quota set --default-user --consumer-byte-rate 50MB',
    ]),
  )
    .option('--producer-byte-rate <rate>', 'bytes written a second', rateLimit)
    .option('--consumer-byte-rate <rate>', 'bytes read a second', rateLimit)
    .option('--max-connections <n>', 'connections open at once', connectionCount)
    .action((flags: QuotaFlags) => {
      const { producerByteRate, consumerByteRate, maxConnections } = flags;
      if ((producerByteRate ?? consumerByteRate ?? maxConnections) === undefined) {
        throw new KeelsonError('INVALID_REQUEST', 'Name a byte rate or --max-connections.');
      }
      return change(flags, producerByteRate, consumerByteRate, maxConnections);
    });

  withEntity(
    clientCommand(
      quota,
      'delete',
      'Remove every limit of a user, a client id, or the two together.',
      ['keelson quota delete --principal shop'],
    ),
  ).action((flags: QuotaFlags) => change(flags, 'none', 'none', 'none'));

  clientCommand(quota, 'list', 'List the quotas.', ['keelson quota list --json']).action(
    (flags: ClientFlags) => withClient(flags, (client) => printQuotas(client, flags)),
  );
}

function entityOf(flags: QuotaFlags): QuotaEntity {
  const user = flags.defaultUser ? DEFAULT_ENTITY : flags.principal;
  const clientId = flags.defaultClientId ? DEFAULT_ENTITY : flags.clientId;
  if (user !== undefined || clientId !== undefined) return { user, clientId };
  throw new KeelsonError('INVALID_REQUEST', 'Name a --principal or a --client-id, or a default.');
}

function change(flags: QuotaFlags, ...limits: (Limit | undefined)[]): Promise<void> {
  const entity = entityOf(flags);
  const [producer, consumer, connections] = limits.map((limit) =>
    limit === 'none' ? null : limit,
  );
  return withClient(flags, async (client) => {
    await client.access.setQuota(entity, {
      producer_byte_rate: producer,
      consumer_byte_rate: consumer,
      max_connections: connections,
    });
    await printQuotas(client, flags);
  });
}

async function printQuotas({ access }: Client, flags: ClientFlags): Promise<void> {
  const quotas = await access.listQuotas();
  const label = (part: string | undefined) =>
    part === DEFAULT_ENTITY ? '(default)' : (part ?? null);
  const rate = (bytes: number | undefined) => (bytes === undefined ? null : `${size(bytes)}/s`);
  const rows = quotas.map(({ user, clientId, limits }) => [
    label(user),
    label(clientId),
    rate(limits.producer_byte_rate),
    rate(limits.consumer_byte_rate),
    limits.max_connections ?? null,
  ]);
  const head = ['USER', 'CLIENT-ID', 'PRODUCER-RATE', 'CONSUMER-RATE', 'MAX-CONNECTIONS'];
  print(flags, { quotas }, () => table(head, rows));
}
