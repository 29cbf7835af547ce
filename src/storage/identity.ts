import { KeelsonError } from '../model/errors.ts';
import { quote, type Uuid } from '../model/ids.ts';
import type { NodeSettings } from '../model/settings.ts';
import type { Disk } from '../platform/ports.ts';
import { readWholeFile, unseal, writeSealedFile } from './sealed-file.ts';

export const IDENTITY_PATH = 'identity';

const FORMAT = 1;

export interface Identity {
  readonly nodeId: number;
  readonly diskId: Uuid;
  readonly clusterId: Uuid;
  /** False while the folder is being laid out. From then on, a missing file is damage. */
  readonly isComplete: boolean;
}

/** Undefined if there is none. Refuses a folder that this node must not touch. */
export async function readIdentity(
  disk: Disk,
  settings: NodeSettings,
): Promise<Identity | undefined> {
  const content = await readWholeFile(disk, IDENTITY_PATH);
  if (!content) return undefined;
  const unusable = (why: string) =>
    new KeelsonError('DATA_FOLDER_UNUSABLE', `The data folder ${settings['log.dirs']} ${why}.`);

  // How the file starts is all that every format has in common.
  const format = Number(/^\{"format":(\d+)/.exec(content.toString())?.[1]);
  if (format > FORMAT) {
    throw unusable(`has format ${format}, which is newer than this version's format ${FORMAT}`);
  }
  const identity = JSON.parse(unseal(IDENTITY_PATH, content).join('')) as Identity;
  if (identity.nodeId !== settings['node.id']) {
    throw unusable(`belongs to node ${identity.nodeId}, but node.id is ${settings['node.id']}`);
  }
  const wanted = settings['cluster.id'];
  if (wanted && identity.clusterId && wanted !== identity.clusterId) {
    throw unusable(
      `belongs to cluster ${quote(identity.clusterId)}, but cluster.id is ${quote(wanted)}`,
    );
  }
  return identity;
}

export function writeIdentity(disk: Disk, identity: Identity): Promise<void> {
  return writeSealedFile(disk, IDENTITY_PATH, [JSON.stringify({ format: FORMAT, ...identity })]);
}
