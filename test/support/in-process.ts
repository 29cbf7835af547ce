/**
 * Runs `keelson` in the test's own process, for a tenth of the cost of a new one. Commands take
 * turns, each with the process's streams and variables to itself. Signals and pipes need `launch`.
 */
import { Readable, Writable } from 'node:stream';
import { run } from '../../src/cli/program.ts';
import { jsonBy, wordsOf } from './command-line.ts';

const SIGNALS = ['SIGINT', 'SIGTERM'];

let turn = Promise.resolve();

function collector() {
  const chunks = [];
  const stream = new Writable({ write: (chunk, _, done) => done(void chunks.push(chunk)) });
  return { stream, bytes: () => Buffer.concat(chunks) };
}

async function runAlone(words, input, variables) {
  const [stdout, stderr] = [collector(), collector()];
  const standIns = {
    stdin: Readable.from([Buffer.from(input)]),
    stdout: stdout.stream,
    stderr: stderr.stream,
    env: { ...process.env, ...variables },
  };
  const real = Object.keys(standIns).map((name) => [
    name,
    Object.getOwnPropertyDescriptor(process, name),
  ]);
  const listeners = SIGNALS.flatMap((signal) => process.listeners(signal));
  for (const [name, value] of Object.entries(standIns)) {
    Object.defineProperty(process, name, { value, configurable: true });
  }
  try {
    await run(words);
    return {
      status: process.exitCode ?? 0,
      stdout: stdout.bytes(),
      stderr: String(stderr.bytes()),
    };
  } finally {
    process.exitCode = undefined;
    Object.defineProperties(process, Object.fromEntries(real));
    for (const signal of SIGNALS) {
      for (const one of process.listeners(signal))
        if (!listeners.includes(one)) process.off(signal, one);
    }
  }
}

/** The functions of command-line.ts, with these variables set. */
export function shellWith(variables) {
  const feed = (input, ...parts) => {
    const result = turn.then(() => runAlone(wordsOf(parts), input, variables));
    turn = result.catch(() => {});
    return result;
  };
  const keelson = (...parts) => feed('', ...parts);
  return { feed, keelson, keelsonJson: jsonBy(keelson) };
}

export const { feed, keelson, keelsonJson } = shellWith({});
