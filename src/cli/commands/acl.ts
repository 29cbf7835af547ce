import { InvalidArgumentError, type Command } from 'commander';
import type { Client } from '../../client/index.ts';
import { principalOf, USER_PREFIX } from '../../model/access.ts';
import {
  aclOperations,
  CLUSTER_NAME,
  keyOfAcl,
  resourceTable,
  WILDCARD,
  type Acl,
  type AclFilter,
  type AclOperation,
  type ResourceType,
} from '../../model/access-operations.ts';
import { KeelsonError } from '../../model/errors.ts';
import { clientCommand, type ClientFlags } from '../declare.ts';
import { counted, print, remark, table } from '../output.ts';
import { withClient } from '../with-client.ts';

interface AclFlags extends ClientFlags {
  readonly principal?: string[];
  readonly topic?: string[];
  readonly group?: string[];
  readonly transactionalId?: string[];
  readonly cluster?: boolean;
  readonly prefixed?: boolean;
  readonly operation?: AclOperation[];
  readonly producer?: boolean;
  readonly consumer?: boolean;
  readonly deny?: boolean;
  readonly host?: string[];
}

/** An empty one is most often a shell variable that was not set. */
function names(text: string, earlier: string[] = []): string[] {
  if (text === '') throw new InvalidArgumentError('It must not be empty.');
  return [...earlier, text];
}

export const asPrincipal = (text: string): string =>
  text.startsWith(USER_PREFIX) ? text : principalOf(text.replace(/^user:/i, ''));

const principals = (text: string, earlier?: string[]) => names(text, earlier).map(asPrincipal);

function operations(text: string, earlier: AclOperation[] = []): AclOperation[] {
  const given = text.split(',').map((word) => {
    const bare = word.replaceAll(/[\s_-]/g, '').toLowerCase();
    const operation = aclOperations.find((known) => known.toLowerCase() === bare);
    if (!operation) throw new InvalidArgumentError(`It must be ${aclOperations.join(', ')}.`);
    return operation;
  });
  return [...earlier, ...given];
}

const withResources = (command: Command) =>
  command
    .option('--principal <name>', 'a user, as alice or User:alice, or * for anybody', principals)
    .option('-t, --topic <topic>', 'a topic, or * for all', names)
    .option('-g, --group <group>', 'a group, or * for all', names)
    .option('--transactional-id <transactional-id>', 'a transactional id, or * for all', names)
    .option('--cluster', 'the cluster itself');

const withRights = (command: Command) =>
  withResources(command)
    .option('--prefixed', 'take those names for the beginnings of names')
    .option('--operation <names>', aclOperations.join(', '), operations)
    .option('--producer', 'Write on the topics and transactional ids')
    .option('--consumer', 'Read on the topics and groups')
    .option('--deny', 'a denial, which wins over whatever is allowed')
    .option('--host <address>', 'only from this IP address', names);

export function addAclCommands(program: Command, summary: string): void {
  const acl = program.command('acl').description(summary);

  withRights(
    clientCommand(
      acl,
      'create',
      'Allow or deny operations. A flag that takes a name can be repeated.',
      [
        'keelson acl create --principal shop --producer --topic orders',
        'keelson acl create --principal billing --consumer --topic orders --group billing',
        'keelson acl create --principal team-a --operation All --prefixed --topic a. --group a.',
      ],
    ),
  ).action((flags: AclFlags) => {
    const acls = aclsOf(flags);
    return withClient(flags, async (client) => {
      await warnIfUnenforced(client);
      await client.access.createAcls(acls);
      printAcls(flags, acls);
    });
  });

  withRights(
    clientCommand(
      acl,
      'delete',
      'Delete what "create" made with the same flags. What is left out matches anything, but denials go only with --deny.',
      [
        'keelson acl delete --principal shop --producer --topic orders',
        'keelson acl delete --principal alice',
      ],
    ),
  ).action((flags: AclFlags) => {
    if (!flags.principal && resourcesOf(flags).length === 0)
      refuse('Name a principal or a resource.');
    const filters = filtersOf(flags);
    return withClient(flags, async ({ access }) => {
      const removed = await Promise.all(filters.map((filter) => access.deleteAcls(filter)));
      printAcls(flags, removed.flat());
      if (!flags.json) remark(`Deleted ${counted(removed.flat().length, 'ACL')}.`);
    });
  });

  withResources(
    clientCommand(
      acl,
      'list',
      'List the ACLs of a principal, those that bear on a resource, or all.',
      ['keelson acl list --topic orders'],
    ),
  ).action((flags: AclFlags) =>
    withClient(flags, async (client) => {
      await warnIfUnenforced(client);
      const found = filtersOf(flags).map((filter) =>
        client.access.listAcls({ ...filter, patternType: 'match', permission: undefined }),
      );
      printAcls(flags, (await Promise.all(found)).flat());
    }),
  );
}

function refuse(message: string): never {
  throw new KeelsonError('INVALID_REQUEST', message);
}

function resourcesOf({ topic, group, transactionalId, cluster, prefixed }: AclFlags) {
  const named = (resourceType: ResourceType, given: readonly string[] = [], isPrefix = prefixed) =>
    given.map((resourceName) => {
      if (isPrefix && resourceName.endsWith(WILDCARD)) refuse('Give a prefix without a *.');
      return {
        resourceType,
        resourceName,
        patternType: isPrefix ? 'prefixed' : 'literal',
      } as const;
    });
  return [
    ...named('topic', topic),
    ...named('group', group),
    ...named('transactional-id', transactionalId),
    ...named('cluster', cluster ? [CLUSTER_NAME] : [], false),
  ];
}

const hasOperation = (type: ResourceType, operation: AclOperation) =>
  operation === 'All' || resourceTable[type].operations.some((known) => known === operation);

/** Each resource with each operation that it has. Neither may be left without the other. */
function rightsOf(flags: AclFlags) {
  const { producer, consumer, operation: given = [] } = flags;
  const resources = resourcesOf(flags);
  if (flags.prefixed && !flags.topic && !flags.group && !flags.transactionalId) {
    refuse('--prefixed needs a --topic, --group or --transactional-id.');
  }
  if ((producer || consumer) && !flags.topic) refuse('--producer and --consumer need a --topic.');
  const wanted = [...given];
  if (producer) wanted.push('Write');
  if (consumer) wanted.push('Read');
  if (wanted.length === 0) return resources.length > 0 ? resources : [{}];
  if (resources.length === 0) return wanted.map((operation) => ({ operation }));
  const rights = resources.flatMap((resource) => {
    const { resourceType: type } = resource;
    const own = wanted.filter((operation) => hasOperation(type, operation));
    if (own.length === 0) {
      refuse(
        `A ${type} has none of those operations, only ${resourceTable[type].operations.join(', ')}.`,
      );
    }
    return own.map((operation) => ({ ...resource, operation }));
  });
  const idle = wanted.find((one) => !rights.some(({ operation }) => operation === one));
  return idle ? refuse(`None of those resources has the operation ${idle}.`) : rights;
}

const filtersOf = (flags: AclFlags): AclFilter[] =>
  rightsOf(flags).flatMap((right) =>
    (flags.principal ?? [undefined]).flatMap((principal) =>
      (flags.host ?? [undefined]).map((host) => ({
        ...right,
        principal,
        host,
        permission: flags.deny ? 'deny' : 'allow',
      })),
    ),
  );

function aclsOf(flags: AclFlags): Acl[] {
  if (!flags.principal) refuse('Name a --principal.');
  if (resourcesOf(flags).length === 0)
    refuse('Name a --topic, --group, --transactional-id or --cluster.');
  if (!flags.operation && !flags.producer && !flags.consumer) {
    refuse('Name an --operation, or give --producer or --consumer.');
  }
  return filtersOf({ ...flags, host: flags.host ?? [WILDCARD] }) as Acl[];
}

async function warnIfUnenforced({ access }: Client): Promise<void> {
  if ((await access.whoAmI()).enforced) return;
  remark('warning: This cluster does not authenticate, so it keeps ACLs but enforces none.');
}

function printAcls(flags: AclFlags, found: readonly Acl[]): void {
  const byKey = new Map(found.map((acl) => [keyOfAcl(acl), acl]));
  const acls = [...byKey.keys()].sort().map((key) => byKey.get(key)!);
  const rows = acls.map((acl) => [
    acl.principal,
    acl.permission,
    acl.operation,
    acl.resourceType,
    acl.resourceName,
    acl.patternType,
    acl.host,
  ]);
  const head = ['PRINCIPAL', 'PERMISSION', 'OPERATION', 'RESOURCE', 'NAME', 'PATTERN', 'HOST'];
  print(flags, { acls }, () => table(head, rows));
}
