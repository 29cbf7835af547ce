import { KeelsonError } from '../../model/errors.ts';
import type { AnomalyKind } from '../checkers/anomaly.ts';
import type { NodeOverrides } from '../simulator/simulated-node.ts';
import type { Lab } from './lab.ts';
import { LAYERS, type Layer } from './trace/trace.ts';

export interface Safeguard {
  /** Such as `Sequence numbers`. */
  readonly name: string;
  /** What is different without it, in a sentence. */
  readonly without: string;
  /** What switches it off in the nodes. Left out, the story does, by asking `lab.isSafe`. */
  readonly off?: Pick<NodeOverrides, 'machines' | 'wrapPorts'> | undefined;
}

export interface Lesson {
  /** For links and the command line: lower-case words with hyphens. */
  readonly name: string;
  readonly title: string;
  /** The question that it answers. */
  readonly summary: string;
  readonly safeguard: Safeguard;
  /** What the checkers should find without the safeguard. It is never shown in place of what they do. */
  readonly anomalies: readonly AnomalyKind[];
  /** The messages that are shown at first, besides the story's. */
  readonly show?: readonly Layer[] | undefined;
  story(lab: Lab): Promise<void>;
}

const isText = (value: unknown) => typeof value === 'string' && value.trim() !== '';
const isListOf = (value: unknown, fits: (item: unknown) => boolean) =>
  Array.isArray(value) && value.every(fits);

function findFlaw(lesson: Partial<Lesson> | null | undefined): string | undefined {
  if (typeof lesson !== 'object' || !lesson) return 'it is not an object';
  const { name, title, summary, safeguard, anomalies, show = [] } = lesson;
  if (typeof name !== 'string' || !/^[a-z\d]+(-[a-z\d]+)*$/.test(name))
    return '`name` must be lower-case words with hyphens, such as "lost-reply"';
  const texts = {
    title,
    summary,
    'safeguard.name': safeguard?.name,
    'safeguard.without': safeguard?.without,
  };
  const [missing] = Object.entries(texts).find(([, value]) => !isText(value)) ?? [];
  if (missing) return `\`${missing}\` must be text`;
  if (safeguard?.off !== undefined && !safeguard.off?.machines && !safeguard.off?.wrapPorts)
    return '`safeguard.off` must have `machines` or `wrapPorts`';
  if (!isListOf(anomalies, isText)) return '`anomalies` must be a list, such as ["duplicate"]';
  if (!isListOf(show, (layer) => LAYERS.includes(layer as Layer)))
    return `\`show\` must be a list of ${LAYERS.slice(1).join(', ')}`;
  return typeof lesson.story === 'function' ? undefined : '`story` must be an async function';
}

/** Gives the lesson back, or throws an error that says what is wrong with it. */
export function defineLesson(lesson: Lesson): Lesson {
  const flaw = findFlaw(lesson);
  if (flaw) throw new KeelsonError('INVALID_REQUEST', `That is no lesson: ${flaw}.`);
  return lesson;
}
