/** Data goes to standard output; remarks and errors go to standard error. */

type Cell = string | number | null;

export function print(flags: { json?: boolean }, value: unknown, text: () => string): void {
  process.stdout.write(`${flags.json ? JSON.stringify(value) : text()}\n`);
}

/** Resolves once the output has left, or to false if nobody reads it any more. */
export const printed = (output: string | Buffer): Promise<boolean> =>
  new Promise((resolve) => process.stdout.write(output, (error) => resolve(!error)));

export function remark(text: string): void {
  process.stderr.write(`${text}\n`);
}

/** Users' text must not move the cursor or colour the terminal. */
export const visible = (text: string): string =>
  text.replaceAll(
    /\p{Cc}/gu,
    (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, '0')}`,
  );

const cellText = (cell: Cell): string => visible(String(cell ?? '')) || '-';

export function table(head: readonly string[], rows: readonly (readonly Cell[])[]): string {
  const lines = [head, ...rows].map((row) => row.map(cellText));
  const widths = head.map((_, column) =>
    lines.reduce((width, line) => Math.max(width, line[column]?.length ?? 0), 0),
  );
  const pad = (cell: string, column: number) => cell.padEnd(widths[column] ?? 0);
  return lines.map((line) => line.map(pad).join('  ').trimEnd()).join('\n');
}

export function counted(count: number, noun: string): string {
  // The first use of a locale takes about 20 ms, which most commands can skip.
  const digits = count < 1000 ? count : count.toLocaleString('en-US');
  return `${digits} ${noun}${count === 1 ? '' : 's'}`;
}

export function size(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return power === 0
    ? `${bytes} B`
    : `${(bytes / 1024 ** power).toFixed(1)} ${'KMGT'[power - 1]}iB`;
}

export const megabytes = (bytes: number): string => `${(bytes / 1e6).toFixed(1)} MB`;

export const examples = (...lines: string[]): string =>
  `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`;
