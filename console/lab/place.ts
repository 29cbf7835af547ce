/** Where the student is. All of it is in the link's fragment, so every step has a link. */
import { useLayoutEffect, useState } from 'preact/hooks';
import { formatQuery, parseQuery, type RunQuery } from '../../src/verify/lab/run.ts';

export interface Place {
  readonly query: RunQuery;
  /** Counted from 1 in the link. Left out, it is where that kind of run opens. */
  readonly step?: number | undefined;
}

function placeNow(): Place {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const step = Number(parameters.get('step'));
  return {
    query: parseQuery(parameters),
    step: Number.isInteger(step) && step > 0 ? step - 1 : undefined,
  };
}

export const linkTo = (query: RunQuery, step?: number): string =>
  `#${formatQuery(query)}${step === undefined ? '' : `&step=${step + 1}`}`;

const listeners = new Set<(place: Place) => void>();
let linkTimer: number | undefined;

/** Browsers limit how often a page may change its address, and a held key or a slider passes that. */
const LINK_DELAY_MS = 150;

addEventListener('hashchange', () => {
  clearTimeout(linkTimer);
  for (const listener of listeners) listener(placeNow());
});

export function go(query: RunQuery): void {
  clearTimeout(linkTimer);
  location.assign(linkTo(query));
}

/** Steps leave no trail, so the browser's Back leaves the run, or takes back a move. */
export function goToStep(query: RunQuery, step: number): void {
  for (const listener of listeners) listener({ query, step });
  clearTimeout(linkTimer);
  linkTimer = window.setTimeout(
    () => history.replaceState(null, '', linkTo(query, step)),
    LINK_DELAY_MS,
  );
}

export function usePlace(): Place {
  const [place, setPlace] = useState(placeNow);
  useLayoutEffect(() => {
    listeners.add(setPlace);
    return () => void listeners.delete(setPlace);
  }, []);
  return place;
}
