import { KeelsonError } from '../model/errors.ts';
import { quote, type Uuid } from '../model/ids.ts';
import type { NodeSettings } from '../model/settings.ts';
import type { Disk } from '../platform/ports.ts';
import {
  looksSealed,
  readSealedFile,
  readWholeFile,
  writeSealedFile,
  type SealedFile,
} from './sealed-file.ts';

const IDENTITY_PATH = 'identity';

const FORMAT = 1;

export interface Identity {
  readonly nodeId: number;
  readonly diskId: Uuid;
  /** Stands for the election file, the metadata log and its snapshot, which are kept or lost together. */
  readonly voterDiskId: Uuid;
  readonly clusterId: Uuid;
  /** What has still to be laid out afresh. Of anything else, a missing file is damage. */
  readonly unfinished: 'all' | 'quorum' | 'nothing';
}

export interface StoredIdentity {
  readonly file: SealedFile;
  /** Undefined if there is no intact copy. */
  readonly identity: Identity | undefined;
}

const unusable = (folder: string, why: string) =>
  new KeelsonError('DATA_FOLDER_UNUSABLE', `The data folder ${folder} ${why}.`);

/**
 * How the file starts is all that every format has in common, so a newer one may not be sealed as
 * ours is. One that is, with a wrong checksum, is damaged, and that may have changed its digit.
 */
async function readUnsealed(disk: Disk): Promise<string> {
  const text = String(await readWholeFile(disk, IDENTITY_PATH));
  return looksSealed(text) ? '' : text;
}

/** Refuses a newer format. `folder` names it in that message. */
export async function readIdentity(disk: Disk, folder: string): Promise<StoredIdentity> {
  const file = await readSealedFile(disk, IDENTITY_PATH);
  const text = file.lines?.[0] ?? (await readUnsealed(disk));
  const format = Number(/^\{"format":(\d+)/.exec(text)?.[1]);
  if (format > FORMAT) {
    throw unusable(
      folder,
      `has format ${format}, which is newer than this version's format ${FORMAT}`,
    );
  }
  return { file, identity: file.lines && (JSON.parse(text) as Identity) };
}

/** Also refuses the folder of another node or cluster. */
export async function readOwnIdentity(disk: Disk, settings: NodeSettings): Promise<StoredIdentity> {
  const { 'log.dirs': folder, 'node.id': nodeId, 'cluster.id': wanted } = settings;
  const stored = await readIdentity(disk, folder);
  const { identity } = stored;
  if (identity && identity.nodeId !== nodeId) {
    throw unusable(folder, `belongs to node ${identity.nodeId}, but node.id is ${nodeId}`);
  }
  if (wanted && identity?.clusterId && wanted !== identity.clusterId) {
    const why = `belongs to cluster ${quote(identity.clusterId)}, but cluster.id is ${quote(wanted)}`;
    throw unusable(folder, why);
  }
  return stored;
}

export function writeIdentity(disk: Disk, identity: Identity): Promise<void> {
  return writeSealedFile(disk, IDENTITY_PATH, [JSON.stringify({ format: FORMAT, ...identity })]);
}
