const paths = {
  keelson: 'M5 7c0 6 3 9 7 10 4-1 7-4 7-10M12 6v14M8 11h8',
  cluster: 'M4 4h16v6H4zM4 14h16v6H4zM8 7h.01M8 17h.01',
  topics: 'M12 3l9 5-9 5-9-5zM3 12.5l9 5 9-5M3 17l9 5 9-5',
  records: 'M9 6h12M9 12h12M9 18h12M4 6h.01M4 12h.01M4 18h.01',
  groups:
    'M9 4a3.5 3.5 0 100 7 3.5 3.5 0 000-7M2 20c0-7 14-7 14 0M16 4.5c4 1 4 5 0 6M19 15c2 1 3 3 3 5',
  transactions: 'M4 8h16l-4-4M20 16H4l4 4',
  actors: 'M3 3h8v6H3zM13 15h8v6h-8zM7 9v9h6M11 6h6v9',
  check: 'M4 12.5l5 5L20 6.5',
  warning: 'M12 3l10 18H2zM12 10v5M12 18h.01',
  info: 'M12 3a9 9 0 100 18 9 9 0 000-18M12 11v5M12 8h.01',
  lock: 'M5 11h14v10H5zM8 11V7a4 4 0 018 0v4',
  search: 'M10.5 4a6.5 6.5 0 100 13 6.5 6.5 0 000-13M15.5 15.5L21 21',
  plus: 'M12 5v14M5 12h14',
  close: 'M6 6l12 12M18 6L6 18',
  play: 'M7 4l13 8-13 8z',
  pause: 'M8 5v14M16 5v14',
  left: 'M15 5l-7 7 7 7',
  right: 'M9 5l7 7-7 7',
  first: 'M18 5l-7 7 7 7M6 5v14',
  last: 'M6 5l7 7-7 7M18 5v14',
  refresh: 'M20 12a8 8 0 11-2.5-5.8M18.5 2.5v4.5H14',
  download: 'M12 4v11M7 11l5 5 5-5M4 20h16',
  sun: 'M12 8a4 4 0 100 8 4 4 0 000-8M12 2v2M12 20v2M2 12h2M20 12h2M5 5l1.5 1.5M17.5 17.5L19 19M5 19l1.5-1.5M17.5 6.5L19 5',
  moon: 'M20 14.5A8.5 8.5 0 119.5 4 7 7 0 0020 14.5z',
  screen: 'M3 4h18v12H3zM8 20h8M12 16v4',
};

export type IconName = keyof typeof paths;

/** Decoration: whatever holds it needs a text or a label of its own. */
export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={paths[name]} />
    </svg>
  );
}

export function Brand({ product }: { product: string }) {
  return (
    <span class="brand">
      <Icon name="keelson" />
      <strong>Keelson</strong>
      <span class="muted">{product}</span>
    </span>
  );
}
