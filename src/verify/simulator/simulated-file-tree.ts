import type { SeededRandom } from './seeded-random.ts';
import { SimulatedFile } from './simulated-file.ts';

/** A name in a directory, with what it stands for now and what it stands for on the medium. */
interface Link {
  readonly parent: Directory;
  cached?: Entry | undefined;
  durable?: Entry | undefined;
}

type Directory = Map<string, Link>;
type Entry = Directory | SimulatedFile;
/** Reaches the medium whole or not at all. */
type Change = readonly (readonly [Link, Entry | undefined])[];

export const diskError = (code: string, path: string) =>
  Object.assign(new Error(`${code}: ${path}`), { code });

const namesIn = (path: string) => path.split('/').filter((name) => name !== '' && name !== '.');

/** The names on one disk, and which changes to them are not yet synced. */
export class SimulatedFileTree {
  readonly #root: Directory = new Map();
  readonly #unsynced = new Set<Change>();

  open(path: string): SimulatedFile | undefined {
    const entry = this.#find(namesIn(path));
    if (entry instanceof Map) throw diskError('EISDIR', path);
    return entry;
  }

  create(path: string): SimulatedFile {
    const existing = this.open(path);
    const file = existing ?? new SimulatedFile();
    if (existing) existing.change({ position: 0 });
    else this.#change([[this.#link(path), file]]);
    return file;
  }

  list(path: string): string[] {
    const entry = this.#find(namesIn(path));
    if (entry instanceof SimulatedFile) throw diskError('ENOTDIR', path);
    return [...(entry ?? [])].flatMap(([name, link]) => (link.cached ? [name] : [])).sort();
  }

  makeDirectory(path: string): void {
    if (!this.#find(namesIn(path))) this.#change([[this.#link(path), new Map()]]);
  }

  rename(from: string, to: string): void {
    const source = this.#link(from);
    const target = this.#link(to);
    if (!source.cached) throw diskError('ENOENT', from);
    if (target.cached instanceof Map && this.list(to).length > 0) throw diskError('ENOTEMPTY', to);
    this.#change([
      [source, undefined],
      [target, source.cached],
    ]);
  }

  remove(path: string): void {
    const entry = this.#find(namesIn(path));
    if (entry instanceof Map) for (const name of this.list(path)) this.remove(`${path}/${name}`);
    if (entry) this.#change([[this.#link(path), undefined]]);
  }

  /** Removes a file or a directory from the medium too. */
  destroy(path: string): void {
    if (!this.#find(namesIn(path))) return;
    const link = this.#link(path);
    for (const change of this.#unsynced) {
      if (change.some(([changed]) => changed === link)) this.#persist(change);
    }
    link.cached = link.durable = undefined;
  }

  /** Every file under a directory, in order of path. */
  files(directory = ''): [path: string, file: SimulatedFile][] {
    const found: [string, SimulatedFile][] = [];
    const visit = (path: string, entry: Entry | undefined) => {
      if (entry instanceof SimulatedFile) found.push([path, entry]);
      else if (entry) {
        for (const name of [...entry.keys()].sort()) {
          visit(path ? `${path}/${name}` : name, entry.get(name)!.cached);
        }
      }
    };
    const names = namesIn(directory);
    visit(names.join('/'), this.#find(names));
    return found;
  }

  /** Returns what completes the sync. It covers only the changes made so far. */
  beginSync(path: string): () => void {
    const directory = this.#find(namesIn(path));
    const covered = [...this.#unsynced].filter((change) =>
      change.some(([link]) => link.parent === directory),
    );
    return () => {
      if (!directory) throw diskError('ENOENT', path);
      for (const change of covered) this.#persist(change);
    };
  }

  losePower(random: SeededRandom, keepChance: number): void {
    // Changes to one name reach the medium in order; those to different names, in any order.
    const undone = new Set<Link>();
    for (const change of this.#unsynced) {
      const possible = change.every(([link]) => !undone.has(link));
      if (possible && random.chance(keepChance)) this.#persist(change);
      else for (const [link] of change) undone.add(link);
    }
    this.#unsynced.clear();
    const restore = (entry: Entry | undefined): void => {
      if (entry instanceof SimulatedFile) return entry.losePower(random, keepChance);
      for (const link of entry?.values() ?? []) restore((link.cached = link.durable));
    };
    restore(this.#root);
  }

  #change(change: Change): void {
    for (const [link, entry] of change) link.cached = entry;
    this.#unsynced.add(change);
  }

  #persist(change: Change): void {
    if (this.#unsynced.delete(change)) for (const [link, entry] of change) link.durable = entry;
  }

  #find(names: readonly string[]): Entry | undefined {
    let entry: Entry | undefined = this.#root;
    for (const name of names) entry = entry instanceof Map ? entry.get(name)?.cached : undefined;
    return entry;
  }

  #link(path: string): Link {
    const names = namesIn(path);
    const name = names.pop();
    const parent = this.#find(names);
    if (name === undefined || !(parent instanceof Map)) throw diskError('ENOENT', path);
    const link = parent.get(name) ?? { parent };
    parent.set(name, link);
    return link;
  }
}
