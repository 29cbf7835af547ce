import { appendFile, mkdir, readFile, truncate } from 'node:fs/promises';
import { join } from 'node:path';
import { KeelsonError } from '../../model/errors.ts';
import { commandLine } from '../report/run-result.ts';
import type { SeedSummary } from './campaign.ts';
import { flagsOf, type Recipe } from './recipe.ts';

const COUNTS = ['seed', 'operations', 'acknowledged', 'faults', 'simulatedMs'] as const;

/** `campaign.jsonl`: the campaign's flags, and then a line for each run of a seed. The last one holds. */
export class Ledger {
  readonly summaries = new Map<number, SeedSummary>();
  readonly #path: string;

  static async open(folder: string, recipe: Recipe): Promise<Ledger> {
    await mkdir(folder, { recursive: true });
    const path = join(folder, 'campaign.jsonl');
    const content = await readFile(path, { flag: 'a+' });
    const flags = commandLine(flagsOf(recipe));
    // A kill may have cut the last line.
    const whole = content.subarray(0, content.lastIndexOf('\n') + 1);
    const [head, ...lines] = whole.toString().split('\n').slice(0, -1);
    const refuse = (why: string) =>
      new KeelsonError('INVALID_REQUEST', `${path} ${why}. Give another --out.`);
    const parse = (line: string): Partial<SeedSummary & { flags: string }> => {
      try {
        return Object(JSON.parse(line)) as object;
      } catch {
        return {};
      }
    };
    const earlier = head === undefined ? flags : parse(head).flags;
    if (earlier !== flags) {
      throw refuse(
        earlier ? `holds a campaign with other flags (${earlier})` : 'holds no campaign',
      );
    }
    const ledger = new Ledger(path);
    for (const [index, line] of lines.entries()) {
      const summary = parse(line);
      const isWhole =
        COUNTS.every((name) => typeof summary[name] === 'number') && summary.rarePaths;
      if (!isWhole) throw refuse(`is damaged at line ${index + 2}`);
      ledger.summaries.set(summary.seed!, summary as SeedSummary);
    }
    await truncate(path, whole.length);
    if (head === undefined) await appendFile(path, `${JSON.stringify({ flags })}\n`);
    return ledger;
  }

  private constructor(path: string) {
    this.#path = path;
  }

  async add(summary: SeedSummary): Promise<void> {
    this.summaries.set(summary.seed, summary);
    await appendFile(this.#path, `${JSON.stringify(summary)}\n`);
  }
}
