/** A new password comes from a file, a pipe or the terminal, and never from an argument. */
import { createInterface } from 'node:readline';
import { Writable } from 'node:stream';
import { KeelsonError } from '../model/errors.ts';
import { passwordIn, readSecretFile } from '../platform/tls/secret-files.ts';

const MAX_INPUT_BYTES = 64 * 1024;

export async function readNewPassword(path: string | undefined): Promise<string> {
  if (path !== undefined) return passwordIn(await readSecretFile('--new-password-file', path));
  if (process.stdin.isTTY) return askTwice();
  let content = Buffer.alloc(0);
  for await (const chunk of process.stdin) {
    content = Buffer.concat([content, chunk as Buffer]);
    if (content.length <= MAX_INPUT_BYTES) continue;
    throw new KeelsonError('INVALID_REQUEST', 'Standard input holds too much to be a password.');
  }
  return passwordIn({ name: 'Standard input', content });
}

async function askTwice(): Promise<string> {
  // With nowhere to echo to, what is typed stays off the screen.
  const output = new Writable({ write: (_chunk, _encoding, done) => done() });
  const terminal = createInterface({
    input: process.stdin,
    output,
    terminal: true,
    historySize: 0,
  });
  const typed: string[] = [];
  process.stderr.write('New password: ');
  for await (const line of terminal) {
    if (typed.push(line) === 2) break;
    process.stderr.write('\nAgain: ');
  }
  terminal.close();
  process.stderr.write('\n');
  const [first, second] = typed;
  if (second === undefined) throw new KeelsonError('CANCELLED', 'No password was set.');
  if (first !== second) throw new KeelsonError('INVALID_REQUEST', 'The two passwords differ.');
  return first;
}
