/** Delivers what peers send to the actors that it is for. */
import type { ActorRefFrom } from 'xstate';
import type { wire } from '#generated/internal';
import type { Machines } from '../actors/machines.ts';
import type { MetadataLog } from '../actors/quorum/metadata-log.ts';
import type { Conversation } from '../peers/conversation.ts';
import type { Clock } from '../platform/ports.ts';
import type { DataPlane } from './data-plane.ts';
import { answering, serveForwarded } from './forwarding.ts';

export interface Recipients {
  readonly clock: Clock;
  readonly metadata: MetadataLog;
  readonly quorum: ActorRefFrom<Machines['quorum']>;
  readonly controller: ActorRefFrom<Machines['controller']>;
  readonly data: DataPlane;
}

export function dispatch(node: Recipients, from: Conversation, envelope: wire.Envelope): void {
  if (from.channel.lane === 'data') dispatchData(node, from, envelope);
  else dispatchControl(node, from, envelope);
}

/** The sender may have acted on metadata that has not reached this node, so each waits for that. */
function dispatchData(node: Recipients, { channel, feeds }: Conversation, envelope: wire.Envelope) {
  const { clock, metadata } = node;
  const { replicas, local, calls } = node.data;
  for (const follow of envelope.follows) {
    const feed = feeds.open(follow);
    metadata.whenApplied(follow.metadataOffset, Infinity, (why) => {
      if (!why) replicas.admit(follow, feed);
    });
  }
  for (const call of envelope.calls) {
    const deadlineMs = clock.monotonicMs() + call.timeoutMs;
    metadata.whenApplied(call.metadataOffset, deadlineMs, (why) => {
      if (why) answering(channel, call.id, () => ({}))(why);
      else if (call.service) calls.receive(channel, call, envelope, deadlineMs);
      else serveForwarded(local, channel, { call, envelope, deadlineMs });
    });
  }
}

function dispatchControl(
  node: Recipients,
  { channel: from, feeds }: Conversation,
  envelope: wire.Envelope,
) {
  const { clock, quorum, controller } = node;
  for (const message of envelope.notices) quorum.send({ type: 'notice', from, message });
  for (const message of envelope.voteRequests) {
    quorum.send({ type: message.preVote ? 'preVoteRequest' : 'voteRequest', from, message });
  }
  for (const message of envelope.votes) {
    quorum.send({ type: message.preVote ? 'preVote' : 'vote', from, message });
  }
  for (const epoch of envelope.takeovers)
    quorum.send({ type: 'takeover', from, message: { epoch } });
  for (const follow of envelope.follows) quorum.send({ type: 'follow', feed: feeds.open(follow) });

  const { heartbeats, proposals, calls } = envelope;
  for (const heartbeat of heartbeats)
    controller.send({ type: 'heartbeat', from: from.nodeId, heartbeat });
  if (proposals.length > 0) controller.send({ type: 'proposals', from: from.nodeId, proposals });
  for (const { id, command, timeoutMs } of calls) {
    const deadlineMs = clock.monotonicMs() + timeoutMs;
    const reply = answering<wire.Decision.$Properties>(from, id, (decision) => ({ decision }));
    if (command) controller.send({ type: 'command', command, deadlineMs, reply });
  }
}
