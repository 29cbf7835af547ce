/** All that says which view is shown lives in the address: `#/page?name=value`. */
import { Store } from './store.ts';

/** What is empty, false or undefined is left out of the address. */
type Parameters = Readonly<Record<string, string | number | boolean | undefined>>;

export function linkTo(page: string, parameters: Parameters = {}): string {
  const given = Object.entries(parameters).filter(
    ([, value]) => value !== undefined && value !== '' && value !== false,
  );
  const query = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return `#/${page}${query && `?${query}`}`;
}

export class Address {
  readonly page: string;
  readonly #query: URLSearchParams;

  constructor(hash: string) {
    const [, page, query] = /^#?\/?([^?]*)(.*)$/s.exec(hash)!;
    this.page = page || 'cluster';
    this.#query = new URLSearchParams(query);
  }

  text(name: string): string {
    return this.#query.get(name) ?? '';
  }

  flag(name: string): boolean {
    return this.#query.has(name);
  }

  number(name: string): number | undefined {
    return /^\d+$/.test(this.text(name)) ? Number(this.text(name)) : undefined;
  }

  /** The first choice is the default. */
  choice<const Choice extends string>(name: string, choices: readonly Choice[]): Choice {
    return choices.find((choice) => choice === this.text(name)) ?? choices[0]!;
  }

  /** From 0, though the address counts pages from 1. */
  pageIndex(name = 'page'): number {
    return Math.max(0, (this.number(name) ?? 1) - 1);
  }

  with(changes: Parameters): string {
    return linkTo(this.page, { ...Object.fromEntries(this.#query), ...changes });
  }
}

const current = new Store(new Address(location.hash));
addEventListener('hashchange', () => current.set(new Address(location.hash)));

export const useAddress = (): Address => current.use();

export function go(link: string): void {
  location.hash = link;
  current.set(new Address(link));
}

/** Changes the view in place, as a filter does: Back leaves the page, and does not undo each key. */
export function adjust(changes: Parameters): void {
  const link = current.value.with(changes);
  history.replaceState(null, '', link);
  current.set(new Address(link));
}
