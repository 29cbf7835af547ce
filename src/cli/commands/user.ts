import type { Command } from 'commander';
import { principalOf } from '../../model/access.ts';
import { quote } from '../../model/ids.ts';
import { clientCommand, type ClientFlags } from '../declare.ts';
import { counted, print, remark, table } from '../output.ts';
import { withClient } from '../with-client.ts';

export function addUserCommands(program: Command, summary: string): void {
  const user = program.command('user').description(summary);

  clientCommand(
    user,
    'set <name>',
    'Create a user, or change its password. The password is asked for, or read from standard input.',
    ['keelson user set alice', 'keelson user set billing --new-password-file billing.txt'],
  )
    .option('--new-password-file <file>', 'read the new password from this file')
    .action(async (name: string, flags: ClientFlags & { newPasswordFile?: string }) => {
      const { readNewPassword } = await import('../new-password.ts');
      const password = await readNewPassword(flags.newPasswordFile);
      await withClient(flags, ({ access }) => access.setPassword(name, password));
      if (password !== password.trim())
        remark('warning: The password starts or ends with a space, which counts.');
      print(flags, { user: name }, () => `Set the password of ${quote(name)}.`);
    });

  clientCommand(user, 'list', 'List the users, and their SCRAM mechanisms.', [
    'keelson user list --json',
  ]).action(async (flags: ClientFlags) => {
    const users = await withClient(flags, ({ access }) => access.listUsers());
    const rows = users.map(({ name, credentials }) => [
      name,
      credentials.map(({ mechanism }) => mechanism).join(', '),
    ]);
    print(flags, { users }, () => table(['USER', 'MECHANISMS'], rows));
  });

  clientCommand(user, 'delete <name>', 'Delete a user, and end what it has open.', [
    'keelson user delete alice',
  ]).action((name: string, flags: ClientFlags) =>
    withClient(flags, async ({ access }) => {
      // First, since a user may delete itself. One that may not list ACLs can still delete.
      const acls = await access.listAcls({ principal: principalOf(name) }).catch(() => []);
      await access.deleteUser(name);
      print(flags, { user: name }, () => `Deleted ${quote(name)}.`);
      if (acls.length === 0 || flags.json) return;
      remark(
        `A new user of that name would have its ${counted(acls.length, 'ACL')}. "keelson acl delete --principal" deletes them.`,
      );
    }),
  );

  clientCommand(user, 'whoami', 'Show who the cluster takes you for.', [
    'keelson user whoami --tls-cert app.pem --tls-key app.key',
  ]).action(async (flags: ClientFlags) => {
    const caller = await withClient(flags, ({ access }) => access.whoAmI());
    print(flags, caller, () =>
      caller.enforced
        ? table(['PRINCIPAL', 'HOST'], [[caller.principal, caller.host]])
        : 'The cluster does not ask who is calling, and lets everybody do everything.',
    );
  });
}
