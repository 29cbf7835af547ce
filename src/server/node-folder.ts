/** The folder of a node that runs as a process of its own: its settings, its errors and its data. */
import { existsSync, mkdirSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { stringify } from 'dot-properties';
import { KeelsonError } from '../model/errors.ts';
import type { SettingTexts } from '../model/settings.ts';

export const MAIN = fileURLToPath(new URL('../cli/keelson.cjs', import.meta.url));

/** A node runs in its own folder and names its data from there, so a cluster's folder can be moved. */
export const DATA_FOLDER = 'data';

export const realFolder = (dir: string): string =>
  existsSync(dir) ? realpathSync(dir) : resolve(dir);

export const nodeFolder = (dir: string, id: number): string => join(dir, `node-${id}`);

export const stderrPath = (dir: string, id: number): string =>
  join(nodeFolder(dir, id), 'stderr.log');

const propertiesPath = (dir: string, id: number) => join(nodeFolder(dir, id), 'server.properties');

export const nodeArguments = (dir: string, id: number): string[] => [
  'start',
  propertiesPath(realFolder(dir), id),
  '--json',
];

export function writeProperties(dir: string, id: number, settings: SettingTexts): void {
  const lines = ['Keelson rewrites this file: use --set.', ...Object.entries(settings)];
  mkdirSync(nodeFolder(dir, id), { recursive: true });
  writeFileSync(propertiesPath(dir, id), `${stringify(lines, { keySep: '=', lineWidth: null })}\n`);
}

/** Why a node's process ended, going by what it printed. */
export function exitCause(
  dir: string,
  id: number,
  what: 'did not start' | 'stopped by itself',
  exit: string,
): KeelsonError {
  const path = stderrPath(dir, id);
  const text = existsSync(path) ? readFileSync(path, 'utf8').trim() : '';
  const reported = /^\{"error":.*\}$/m.exec(text)?.[0];
  const { code, message } = reported
    ? (JSON.parse(reported) as { error: KeelsonError }).error
    : ({ code: 'INTERNAL', message: `It ended with ${exit}. ${text}` } as const);
  const where = code === 'DATA_FOLDER_UNUSABLE' ? ` in ${nodeFolder(dir, id)}` : '';
  return new KeelsonError(code, `Node ${id} ${what}${where}. ${message}`);
}
