import { KeelsonError } from '../../model/errors.ts';
import type { SettingTexts } from '../../model/settings.ts';
import { plantedBugNamed } from '../planted/planted-bugs.ts';
import type { SimulationOptions } from '../simulate.ts';

/** The options that a command line can give. They are plain data, so threads and files can hold them. */
export interface Recipe extends Pick<
  SimulationOptions,
  'faults' | 'durationMs' | 'concurrency' | 'strikes' | 'jitter'
> {
  readonly workload: readonly string[];
  readonly settings?: SettingTexts | undefined;
  /** The name of a planted bug. */
  readonly plant?: string | undefined;
}

const SETTINGS_OF_THE_SHAPE = ['node.id', 'controller.quorum.voters', 'process.roles'];

export function optionsOf(recipe: Recipe): SimulationOptions {
  const taken = SETTINGS_OF_THE_SHAPE.find((name) => recipe.settings?.[name] !== undefined);
  if (taken) throw new KeelsonError('INVALID_REQUEST', `Each seed draws ${taken} for itself.`);
  const bug = recipe.plant === undefined ? undefined : plantedBugNamed(recipe.plant);
  return { ...recipe, machines: bug?.machines, wrapPorts: bug?.wrapPorts };
}

/** The flags of `verify sim` that say the same. */
export function flagsOf(recipe: Recipe): string[] {
  const {
    workload,
    faults,
    durationMs,
    concurrency = 1,
    settings = {},
    plant,
    strikes,
    jitter,
  } = recipe;
  const listed = (items?: readonly unknown[]) => items && (items.join() || 'none');
  const flags: [string, string | number | undefined][] = [
    ['workload', listed(workload)],
    ['faults', listed(faults)],
    ['duration', durationMs && `${durationMs}ms`],
    ['concurrency', concurrency > 1 ? concurrency : undefined],
    ...Object.entries(settings).map(([key, value]): [string, string] => ['set', `${key}=${value}`]),
    ['plant', plant],
    ['strikes', listed(strikes)],
    ['jitter', jitter],
  ];
  return flags.flatMap(([name, value]) => (value === undefined ? [] : [`--${name}`, `${value}`]));
}

export const replayOf = (seed: number, workload: string, recipe: Recipe, out: string): string[] => [
  ...'keelson verify sim --seed'.split(' '),
  String(seed),
  ...flagsOf({ ...recipe, workload: [workload] }),
  '--out',
  out,
];
