import { EventEmitter, once } from 'node:events';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { launch } from './peers/program.ts';

const PATIENCE_MS = 90_000;

/** Starts a consumer that runs until the test ends, and gathers the lines that it prints. */
export function startConsumer(t, command) {
  const child = launch(command);
  t.teardown(() => child.kill('SIGKILL'));
  const errors = text(child.stderr);
  const lines = [];
  const news = new EventEmitter();
  const ended = new AbortController();
  child.once('close', () => ended.abort());
  createInterface(child.stdout).on('line', (line) => news.emit('line', lines.push(line)));

  async function until(what, condition) {
    const giveUp = setTimeout(() => child.kill('SIGKILL'), PATIENCE_MS).unref();
    try {
      while (!condition(lines)) await once(news, 'line', { signal: ended.signal });
    } catch {
      throw new Error(
        `The consumer read ${lines.length} records, but not ${what}.\n${await errors}`,
      );
    } finally {
      clearTimeout(giveUp);
    }
  }

  /** For a group member, which leaves when its input ends. */
  async function leave() {
    child.stdin.end();
    if (!ended.signal.aborted) await once(ended.signal, 'abort');
    if (child.exitCode !== 0) throw new Error(`The consumer did not end well.\n${await errors}`);
  }
  return { lines, until, leave };
}

/** A consumer's lines in the order of the log. Those of one partition keep the order they came in. */
export const byPartition = (lines) => lines.toSorted((a, b) => parseInt(a) - parseInt(b));
