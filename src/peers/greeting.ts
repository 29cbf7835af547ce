/** What two nodes tell each other first, and when they refuse to go on. */
import { wire } from '#generated/internal';
import { quote, type Uuid } from '../model/ids.ts';
import type { Lane } from './channel.ts';

/**
 * The versions of the peer protocol that this release speaks. A release that changes it keeps the
 * one before in its range, so that it can be rolled in a node at a time.
 */
const PROTOCOL = { minProtocolVersion: 1, maxProtocolVersion: 1 };

export interface Identity {
  readonly nodeId: number;
  readonly diskId: Uuid;
  readonly incarnation: Uuid;
  /** Empty until the node has seen its cluster founded. */
  readonly clusterId: Uuid;
  /** Empty while its metadata log is. */
  readonly foundingId: Uuid;
}

export const laneOf = ({ lane }: wire.Hello): Lane =>
  lane === wire.Lane.LANE_DATA ? 'data' : 'control';

export function encodeHello(
  { nodeId, diskId, incarnation, clusterId, foundingId }: Identity,
  to: { nodeId: number; lane: Lane },
  sequence: number,
  refusal = '',
): Buffer {
  const hello = {
    ...PROTOCOL,
    clusterId,
    foundingId,
    nodeId,
    diskId,
    incarnation,
    sequence,
    lane: to.lane === 'data' ? wire.Lane.LANE_DATA : wire.Lane.LANE_CONTROL,
    toNodeId: to.nodeId,
    refusal,
  };
  return wire.Envelope.encode({ hello }).finish() as Buffer;
}

const differ = (a: Uuid, b: Uuid) => a !== '' && b !== '' && a !== b;

export const isForeign = (own: Identity, hello: wire.Hello): boolean =>
  differ(own.clusterId, hello.clusterId) || differ(own.foundingId, hello.foundingId);

const versions = ({ minProtocolVersion: min, maxProtocolVersion: max }: typeof PROTOCOL) =>
  min === max ? `${min}` : `${min} to ${max}`;

/** Why these two must never talk, if so. It reads the same from either end. */
export function findMismatch(own: Identity, hello: wire.Hello): string | undefined {
  if (
    hello.minProtocolVersion > PROTOCOL.maxProtocolVersion ||
    hello.maxProtocolVersion < PROTOCOL.minProtocolVersion
  ) {
    return `node ${hello.nodeId} speaks peer protocol ${versions(hello)}, and node ${own.nodeId} speaks ${versions(PROTOCOL)}; go through a release that speaks both`;
  }
  if (differ(own.clusterId, hello.clusterId)) {
    return `node ${hello.nodeId} belongs to cluster ${quote(hello.clusterId)}, and node ${own.nodeId} to ${quote(own.clusterId)}`;
  }
  if (isForeign(own, hello)) {
    return `nodes ${hello.nodeId} and ${own.nodeId} belong to clusters that were founded apart`;
  }
  if (hello.nodeId === own.nodeId) return `both ends are node ${own.nodeId}`;
  if (hello.toNodeId !== own.nodeId) {
    return `the address given for node ${hello.toNodeId} is that of node ${own.nodeId}`;
  }
  return undefined;
}
