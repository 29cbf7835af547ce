export const PAGE_ROWS = 50;

export interface Page<Row> {
  readonly rows: readonly Row[];
  /** From 0. */
  readonly page: number;
  readonly pageRows: number;
  readonly total: number;
}

/** A page past the end, as after a deletion, gives the last one. */
export function pageOf<Row>(all: readonly Row[], wanted: number, pageRows = PAGE_ROWS): Page<Row> {
  const page = Math.max(0, Math.min(wanted, Math.ceil(all.length / pageRows) - 1));
  const rows = all.slice(page * pageRows, (page + 1) * pageRows);
  return { rows, page, pageRows, total: all.length };
}

/** Whether a text holds the filter, in any case. */
export function matcher(filter: string): (text: string) => boolean {
  const wanted = filter.toLowerCase();
  return (text) => text.toLowerCase().includes(wanted);
}
