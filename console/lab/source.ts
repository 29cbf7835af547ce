/** Runs come from the lab's server, or from the page itself if that was exported. */
import { useEffect, useState } from 'preact/hooks';
import type { Catalog, Exported, Run } from '../../src/verify/lab/run.ts';

export const exported = JSON.parse(document.getElementById('runs')!.textContent) as Exported | null;

/** While the next loads, or if it fails, the last value stays. */
export interface Loaded<Value> {
  readonly value?: Value | undefined;
  /** What the value was loaded for. */
  readonly key?: string | undefined;
  readonly error?: string | undefined;
  readonly isLoading: boolean;
}

async function get<Value>(path: string): Promise<Value> {
  const response = await fetch(path).catch(() => {
    throw new Error('The lab does not answer. Is “keelson lab” still running?');
  });
  if (!response.ok) throw new Error(await response.text());
  return (await response.json()) as Value;
}

function useLoaded<Value>(key: string, load: () => Promise<Value>): Loaded<Value> {
  const [state, setState] = useState<Omit<Loaded<Value>, 'isLoading'> & { tried?: string }>({});
  useEffect(() => {
    let isWanted = true;
    load().then(
      (value) => isWanted && setState({ value, key, tried: key }),
      ({ message }: Error) =>
        isWanted && setState((last) => ({ ...last, error: message, tried: key })),
    );
    return () => void (isWanted = false);
  }, [key]);
  const isLoading = state.tried !== key;
  return { ...state, error: isLoading ? undefined : state.error, isLoading };
}

export const useCatalog = (): Loaded<Catalog | undefined> =>
  useLoaded('', async () => (exported ? undefined : get<Catalog>('catalog')));

export const useRun = (query: string): Loaded<Run> =>
  useLoaded(query, async () => {
    if (!exported) return get<Run>(`run?${query}`);
    if (Object.hasOwn(exported, query)) return exported[query]!;
    throw new Error('This file does not hold that run.');
  });
