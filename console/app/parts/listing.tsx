/** What goes around a long list: its filter and its pages. Both live in the address. */
import { useEffect, useState } from 'preact/hooks';
import type { Page } from '../../../src/api/http/console/paging.ts';
import { Button } from '../../ui/controls.tsx';
import { Icon } from '../../ui/icon.tsx';
import { Empty } from '../../ui/surfaces.tsx';
import { adjust, useAddress } from '../address.ts';
import { count } from '../format.ts';

const TYPING_PAUSE_MS = 150;

export function Filter({ label }: { label: string }) {
  const filter = useAddress().text('filter');
  const [typed, setTyped] = useState(filter);
  useEffect(() => setTyped(filter), [filter]);
  useEffect(() => {
    if (typed === filter) return undefined;
    const timer = setTimeout(() => adjust({ filter: typed, page: undefined }), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  return (
    <span class="filter">
      <Icon name="search" />
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        maxlength={200}
        value={typed}
        onInput={(event) => setTyped(event.currentTarget.value)}
      />
    </span>
  );
}

export function NoMatch({ things }: { things: string }) {
  return (
    <Empty icon="search" title={`No ${things} match`}>
      Try a shorter filter.
    </Empty>
  );
}

export function Pager({ of, parameter = 'page' }: { of: Page<unknown>; parameter?: string }) {
  const { page, pageRows, rows, total } = of;
  const last = Math.ceil(total / pageRows) - 1;
  if (last < 1 && page === 0) return null;
  const turn = (to: number) => adjust({ [parameter]: to > 0 && to + 1 });
  return (
    <nav class="row pager" aria-label="Pages of the list">
      <span class="muted">
        {count(page * pageRows + 1)}–{count(page * pageRows + rows.length)} of {count(total)}
      </span>
      <span class="push" />
      <Button
        kind="quiet"
        icon="first"
        label="First page"
        disabled={page === 0}
        onClick={() => turn(0)}
      />
      <Button
        kind="quiet"
        icon="left"
        label="Previous page"
        disabled={page === 0}
        onClick={() => turn(page - 1)}
      />
      <input
        type="number"
        aria-label="Page"
        min={1}
        max={last + 1}
        key={page}
        defaultValue={page + 1}
        onChange={({ currentTarget }) =>
          currentTarget.checkValidity() && turn(currentTarget.valueAsNumber - 1)
        }
      />
      <span class="muted">of {count(last + 1)}</span>
      <Button
        kind="quiet"
        icon="right"
        label="Next page"
        disabled={page >= last}
        onClick={() => turn(page + 1)}
      />
      <Button
        kind="quiet"
        icon="last"
        label="Last page"
        disabled={page >= last}
        onClick={() => turn(last)}
      />
    </nav>
  );
}
