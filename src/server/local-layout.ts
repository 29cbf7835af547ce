/** How the nodes of a cluster on one machine are set up, in one process or in several. */
import { KeelsonError, unwrap } from '../model/errors.ts';
import { parseNodeSettings, type SettingTexts } from '../model/settings.ts';

export const LOOPBACK = '127.0.0.1';

export const defaultPorts = { GRPC: 7090, PEER: 7091, HTTP: 7080, PLAINTEXT: 9092 } as const;

const MAX_VOTERS = 3;
const MAX_NODES = 32;

const layoutSettings = [
  'node.id',
  'log.dirs',
  'listeners',
  'advertised.listeners',
  'controller.quorum.voters',
];

export interface LocalMember {
  readonly id: number;
  readonly dataDir: string;
  readonly grpc: string;
  readonly peer: string;
  readonly kafka: string;
  readonly http: string;
}

export function checkLocalCluster(nodeCount: number, settings: SettingTexts): void {
  if (!Number.isInteger(nodeCount) || nodeCount < 1 || nodeCount > MAX_NODES) {
    throw new KeelsonError(
      'INVALID_REQUEST',
      `A local cluster has from 1 to ${MAX_NODES} nodes, not ${nodeCount}.`,
    );
  }
  const taken = layoutSettings.find((name) => Object.hasOwn(settings, name));
  if (taken) {
    throw new KeelsonError('INVALID_CONFIG', `A local cluster sets ${taken} for each node itself.`);
  }
  unwrap(parseNodeSettings(settings));
}

export function refuseSecureFaults({
  secure,
  faults,
}: {
  secure?: boolean | undefined;
  faults?: boolean | undefined;
}): void {
  if (!secure || !faults) return;
  const message = 'A secure cluster cannot take faults, since their proxies read its traffic.';
  throw new KeelsonError('INVALID_REQUEST', message);
}

/** `founders` are the nodes that the cluster began with. `secure` names the files of a secure one. */
export function memberSettings(
  member: LocalMember,
  founders: readonly LocalMember[],
  secure?: SettingTexts,
): SettingTexts {
  // A listener of this name follows the others into TLS and passwords.
  const kafkaName = secure ? 'KAFKA' : 'PLAINTEXT';
  const voters = founders.slice(0, MAX_VOTERS).map(({ id, peer }) => `${id}@${peer}`);
  return {
    ...secure,
    'node.id': String(member.id),
    'log.dirs': member.dataDir,
    listeners: `GRPC://${member.grpc},PEER://${member.peer},${kafkaName}://${member.kafka},HTTP://${member.http}`,
    'controller.quorum.voters': founders.length > 1 || member.id > 1 ? voters.join(',') : '',
  };
}
