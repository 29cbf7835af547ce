#!/usr/bin/env node
/** A file in commands/ declares flags and help, and imports what does the work only when it runs. */
import { createRequire } from 'node:module';
import { program } from 'commander';
import { KeelsonError } from '../model/errors.ts';
import { addAclCommands } from './commands/acl.ts';
import { addCertificateCommands } from './commands/certificate.ts';
import { addClusterCommands } from './commands/cluster.ts';
import { addGroupCommands } from './commands/group.ts';
import { addLabCommands } from './commands/lab.ts';
import { addMirrorCommand } from './commands/mirror.ts';
import { addPerfCommands } from './commands/perf.ts';
import { addProtoCommands } from './commands/proto.ts';
import { addQuorumCommands } from './commands/quorum.ts';
import { addQuotaCommands } from './commands/quota.ts';
import { addRecordCommands } from './commands/records.ts';
import { addStartCommand } from './commands/start.ts';
import { addStorageCommands } from './commands/storage.ts';
import { addTopicCommands } from './commands/topic.ts';
import { addTransactionCommands } from './commands/txn.ts';
import { addUserCommands } from './commands/user.ts';
import { addVerifyCommands } from './commands/verify.ts';
import { examples } from './declare.ts';
import { reportFailure } from './output.ts';

const { version } = createRequire(import.meta.url)('keelson/package.json') as { version: string };
// A mistake in the flags ends the parse, perhaps before it has reached this one.
let json = process.argv.includes('--json');

// A reader that has seen enough, such as `head`, is no failure.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') reportFailure(error, json);
});
process.stderr.on('error', () => {});

program
  .name('keelson')
  .description('A Kafka-style distributed log.')
  .version(version)
  .showHelpAfterError(!json && 'Add --help for the flags and examples.')
  .configureOutput({
    outputError(text) {
      const message = text.replace(/^error: /, '').trimEnd();
      reportFailure(new KeelsonError('INVALID_REQUEST', message), json);
    },
  })
  .hook('preAction', (_, command) => void (json = command.getOptionValue('json') === true))
  .addHelpText(
    'after',
    examples(
      'keelson cluster up --nodes 3 --dir ./cluster',
      'keelson topic create events --partitions 6 --replicas 3',
      'keelson produce events events.txt',
      'keelson consume events --exit-at-end',
    ),
  );

addStartCommand(program);
addClusterCommands(program);
addTopicCommands(program);
addRecordCommands(program);
addGroupCommands(program);
addTransactionCommands(program);
addQuorumCommands(program);
addUserCommands(program);
addAclCommands(program);
addQuotaCommands(program);
addCertificateCommands(program);
addStorageCommands(program);
addMirrorCommand(program);
addPerfCommands(program);
addVerifyCommands(program);
addLabCommands(program);
addProtoCommands(program);

await program.parseAsync().catch((error: unknown) => reportFailure(error, json));
