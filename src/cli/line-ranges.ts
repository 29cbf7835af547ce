/** A set of line numbers. They arrive nearly in order, so it stays a few ranges for any input. */
export class LineRanges {
  readonly ranges: [first: number, last: number][] = [];

  /** Each line is added once. */
  add(line: number): void {
    const { ranges } = this;
    let at = ranges.length;
    while (at > 0 && ranges[at - 1]![0] > line) at--;
    const before = at > 0 ? ranges[at - 1] : undefined;
    const after = ranges[at];
    const last = after?.[0] === line + 1 ? ranges.splice(at, 1)[0]![1] : line;
    if (before?.[1] === line - 1) before[1] = last;
    else ranges.splice(at, 0, [line, last]);
  }

  toString(): string {
    const text = this.ranges.map(([first, last]) => (first === last ? first : `${first}-${last}`));
    return text.join(', ') || 'none';
  }
}
