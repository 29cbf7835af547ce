import type { OutputFlags } from './declare.ts';
import { LineRanges } from './line-ranges.ts';
import { counted, print, remark } from './output.ts';

type Fate = 'acknowledged' | 'failed' | 'unknown';

/** What became of each line of the input that was read. Lines count from 1, and records from 0. */
export class LineLedger {
  linesRead = 0;
  bytesRead = 0;
  recordCount = 0;
  acknowledgedCount = 0;
  inputEnded = false;
  readonly #lines: Record<Fate, LineRanges> = {
    acknowledged: new LineRanges(),
    failed: new LineRanges(),
    unknown: new LineRanges(),
  };
  /** For each blank line of JSON input, how many records came before it. */
  readonly #blanks: number[] = [];

  get isComplete(): boolean {
    return this.inputEnded && this.acknowledgedCount === this.recordCount;
  }

  /** The last line read stands for no record. */
  skipLine(): void {
    this.#blanks.push(this.recordCount);
    this.#lines.acknowledged.add(this.linesRead);
  }

  /** The last line read cannot be sent. */
  refuseLine(): void {
    this.#lines.failed.add(this.linesRead);
  }

  settle(recordNumbers: Iterable<number>, fate: Fate): void {
    const blanks = this.#blanks;
    let before = blanks.length;
    for (const recordNumber of recordNumbers) {
      while (before > 0 && blanks[before - 1]! > recordNumber) before--;
      while (before < blanks.length && blanks[before]! <= recordNumber) before++;
      this.#lines[fate].add(recordNumber + before + 1);
      if (fate === 'acknowledged') this.acknowledgedCount++;
    }
  }

  /** Every line that was read has the fate of its transaction. */
  settleAll(fate: Fate): void {
    for (const lines of Object.values(this.#lines)) lines.ranges.length = 0;
    if (this.linesRead > 0) this.#lines[fate].ranges.push([1, this.linesRead]);
    if (fate === 'acknowledged') this.acknowledgedCount = this.recordCount;
  }

  describe() {
    const { acknowledged, failed, unknown } = this.#lines;
    return {
      records: this.acknowledgedCount,
      acknowledged: acknowledged.ranges,
      failed: failed.ranges,
      unknown: unknown.ranges,
      unsentFrom: this.inputEnded ? null : this.linesRead + 1,
    };
  }

  report(topic: string, flags: OutputFlags): void {
    if (flags.json) return print(flags, { topic, ...this.describe() }, String);
    const { acknowledged, failed, unknown } = this.#lines;
    const { records, unsentFrom } = this.describe();
    if (this.isComplete) return remark(`Wrote ${counted(records, 'record')} to ${topic}.`);
    remark(`Lines acknowledged: ${acknowledged.toString()}`);
    remark(`Lines that surely failed: ${failed.toString()}`);
    remark(`Lines that may or may not be written: ${unknown.toString()}`);
    if (unsentFrom) remark(`Lines not sent: any from ${unsentFrom} on`);
  }
}
