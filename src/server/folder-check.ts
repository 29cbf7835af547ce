import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { KeelsonError } from '../model/errors.ts';

export function refuseFileAsFolder(path: string): void {
  if (existsSync(path) && !statSync(path).isDirectory()) {
    throw new KeelsonError('DATA_FOLDER_UNUSABLE', `${path} is a file, not a folder.`);
  }
  // A node would start empty there, and its operator would take that for the old data.
  if (existsSync(join(path, 'meta.properties'))) {
    const message = `${path} is a Kafka broker’s folder. Give log.dirs another, and copy topics with MirrorMaker 2.`;
    throw new KeelsonError('DATA_FOLDER_UNUSABLE', message);
  }
}
