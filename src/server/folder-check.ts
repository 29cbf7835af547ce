import { existsSync, statSync } from 'node:fs';
import { KeelsonError } from '../model/errors.ts';

export function refuseFileAsFolder(path: string): void {
  if (existsSync(path) && !statSync(path).isDirectory()) {
    throw new KeelsonError('DATA_FOLDER_UNUSABLE', `${path} is a file, not a folder.`);
  }
}
