import type { ComponentChildren } from 'preact';

export interface Column<Row> {
  readonly title: string;
  readonly cell: (row: Row) => ComponentChildren;
  /** Aligned to the right. */
  readonly number?: boolean;
  /** Takes this percentage of the width, and clips what does not fit: for text of any length. */
  readonly fill?: number;
}

export function Table<Row>(props: {
  label: string;
  rows: readonly Row[];
  columns: readonly Column<Row>[];
  keyOf: (row: Row) => string | number;
  classOf?: (row: Row) => string | undefined;
  /** Shown in place of a table with no rows. */
  empty?: ComponentChildren;
}) {
  const { rows, columns } = props;
  if (rows.length === 0 && props.empty) return <>{props.empty}</>;
  const classes = columns.map(({ number, fill }) =>
    number ? 'number' : fill ? 'fill' : undefined,
  );
  return (
    <div class="table">
      <table aria-label={props.label}>
        <thead>
          <tr>
            {columns.map(({ title, fill }, at) => (
              <th scope="col" class={classes[at]} style={{ width: fill && `${fill}%` }}>
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={props.keyOf(row)} class={props.classOf?.(row)}>
              {columns.map(({ cell }, at) => (
                <td class={classes[at]}>{cell(row)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
