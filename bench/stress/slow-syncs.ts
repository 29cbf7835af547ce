/**
 * Preloaded into a node. Once a message names `syncMs`, every sync ends that much later: those of files
 * and folders, writes to a file opened with `O_DSYNC`, and the state store's. The wait is a timer, so
 * it keeps no thread of the pool.
 */
import fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Level } from 'level';

type Callback = (error: Error | null, value?: number) => void;

let syncMs = 0;
const durable = new Set<unknown>();

/** A proxy keeps the properties that `promisify` reads. */
function intercept(
  name: 'open' | 'fsync' | 'fdatasync' | 'write' | 'writev',
  onDone: (args: unknown[], value: number | undefined, pass: () => void) => void,
): void {
  const apply = (original: () => void, self: unknown, args: unknown[]) => {
    const callback = args.pop() as Callback;
    const done: Callback = (...result) => onDone(args, result[1], () => callback(...result));
    Reflect.apply(original, self, [...args, done]);
  };
  Reflect.set(fs, name, new Proxy(fs[name] as () => void, { apply }));
}

const late = (pass: () => void) => (syncMs > 0 ? setTimeout(pass, syncMs) : pass());

intercept('open', ([, flags], descriptor, pass) => {
  if (typeof flags === 'number' && flags & fs.constants.O_DSYNC) durable.add(descriptor);
  else durable.delete(descriptor);
  pass();
});
for (const name of ['fsync', 'fdatasync'] as const) intercept(name, (_, __, pass) => late(pass));
for (const name of ['write', 'writev'] as const) {
  intercept(name, ([descriptor], _, pass) => (durable.has(descriptor) ? late(pass) : pass()));
}

// oxlint-disable-next-line typescript/unbound-method -- It is applied to its store.
const { batch } = Level.prototype;
const apply = async (original: typeof batch, store: unknown, args: unknown[]) => {
  await Reflect.apply(original, store, args);
  if (syncMs > 0) await sleep(syncMs);
};
Level.prototype.batch = new Proxy(batch, { apply });

process.on('message', (message: { syncMs: number }) => {
  ({ syncMs } = message);
  process.send!('done');
});
process.channel!.unref();
