/** Where the student is. All of it is in the link's fragment, so every step has a link. */
import { useEffect, useState } from 'preact/hooks';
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

export function go(query: RunQuery): void {
  location.assign(linkTo(query));
}

/** Steps leave no trail, so the browser's Back leaves the run, or takes back a move. */
export function goToStep(query: RunQuery, step: number): void {
  location.replace(linkTo(query, step));
  // The browser's own event may come after the next key.
  dispatchEvent(new Event('hashchange'));
}

export function usePlace(): Place {
  const [place, setPlace] = useState(placeNow);
  useEffect(() => {
    const follow = () => setPlace(placeNow());
    addEventListener('hashchange', follow);
    follow();
    return () => removeEventListener('hashchange', follow);
  }, []);
  return place;
}
