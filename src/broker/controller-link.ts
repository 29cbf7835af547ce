import type { ActorRefFrom } from 'xstate';
import { wire } from '#generated/internal';
import type { Machines } from '../actors/machines.ts';
import type { MetadataLog } from '../actors/quorum/metadata-log.ts';
import { countsInElections, findObjection } from '../actors/quorum/seizure.ts';
import { failure, success, type Reply, type Result } from '../model/errors.ts';
import { NO_NODE } from '../model/ids.ts';
import type { LogPosition } from '../model/log.ts';
import type { Peers } from '../peers/peers.ts';
import type { Clock } from '../platform/ports.ts';
import { isPassing, type Retries } from './retries.ts';

interface Options {
  readonly nodeId: number;
  readonly quorum: ActorRefFrom<Machines['quorum']>;
  readonly controller: ActorRefFrom<Machines['controller']>;
  readonly metadata: MetadataLog;
  readonly peers: Peers;
  readonly retries: Retries;
  readonly clock: Clock;
}

const MAX_COMMAND_BYTES = 1024 * 1024;

const tooLarge = failure(
  'REQUEST_TOO_LARGE',
  `A change to the metadata takes at most ${MAX_COMMAND_BYTES} bytes.`,
);

const noController = failure(
  'NOT_CONTROLLER',
  'The cluster has no controller. A majority of its voters must be running and connected, with their metadata intact.',
);

/** This node's way to the controller, whether that is here or elsewhere. */
export class ControllerLink {
  readonly #options: Options;
  #heartbeat: wire.Heartbeat.$Properties | undefined;
  #proposals: wire.Proposal.$Properties[] = [];

  constructor(options: Options) {
    this.#options = options;
  }

  get controllerId(): number {
    return this.#options.quorum.getSnapshot().context.leaderId;
  }

  get countsInElections(): boolean {
    return countsInElections(this.#options.quorum.getSnapshot().context);
  }

  /** Begins to take the quorum over, or says why not. */
  recoverQuorum(position: LogPosition): string | undefined {
    const { quorum } = this.#options;
    if (this.controllerId !== NO_NODE) return 'it has a controller';
    const objection = findObjection(quorum.getSnapshot().context, position);
    quorum.send({ type: 'recover', position });
    return objection;
  }

  /** Neither this nor a proposal is answered. Their senders repeat them until the metadata changes. */
  heartbeat(heartbeat: wire.Heartbeat.$Properties): void {
    this.#reportSoon();
    this.#heartbeat = heartbeat;
  }

  propose(proposal: wire.Proposal.$Properties): void {
    this.#reportSoon();
    this.#proposals.push(proposal);
  }

  /**
   * Resolves once this node's own view shows the outcome. A command whose outcome is unknown is sent
   * again only if it is `repeatable`.
   */
  command(
    fields: wire.Command.$Properties,
    timeoutMs: number,
    { repeatable = false } = {},
  ): Promise<Result<wire.Decision.$Properties>> {
    const { metadata, retries, clock } = this.#options;
    const deadlineMs = clock.monotonicMs() + timeoutMs;
    const bytes = wire.Command.encode(fields).finish();
    return new Promise((resolve) => {
      if (bytes.length > MAX_COMMAND_BYTES) return resolve(tooLarge);
      const command = wire.Command.decode(bytes);
      let mayHaveHappened = false;
      const attempt = () => this.#send(command, deadlineMs, onResult);
      const onResult: Reply<wire.Decision.$Properties> = (result) => {
        if (result.ok) {
          return metadata.whenApplied(result.value.metadataOffset ?? 0, deadlineMs, (why) =>
            resolve(why ? { ...why, outcome: 'unknown' } : result),
          );
        }
        const hasTime = clock.monotonicMs() < deadlineMs && !retries.isClosed;
        const isSafe = repeatable || result.outcome === 'failed';
        mayHaveHappened ||= result.outcome === 'unknown';
        if (hasTime && isSafe && isPassing(result)) retries.add(attempt);
        else resolve(mayHaveHappened ? { ...result, outcome: 'unknown' } : result);
      };
      attempt();
    });
  }

  #send(command: wire.Command, deadlineMs: number, reply: Reply<wire.Decision.$Properties>) {
    const { nodeId, controller, peers, retries, clock } = this.#options;
    const to = retries.isClosed ? NO_NODE : this.controllerId;
    if (to === nodeId) {
      return controller.send({ type: 'command', command, deadlineMs, reply });
    }
    const conversation = peers.conversation(to, 'control');
    if (!conversation) return reply(noController);
    const timeoutMs = Math.ceil(deadlineMs - clock.monotonicMs());
    conversation.calls.make({ command, timeoutMs }, deadlineMs, (result) =>
      reply(result.ok ? success(result.value.answer.decision!) : result),
    );
  }

  #reportSoon(): void {
    if (!this.#heartbeat && this.#proposals.length === 0) this.#options.clock.defer(this.#report);
  }

  /** All the proposals of one turn become one batch of the metadata log. */
  readonly #report = (): void => {
    const { nodeId: from, quorum, controller, metadata, peers } = this.#options;
    const { leaderId, ballot } = quorum.getSnapshot().context;
    const proposals = this.#proposals.map((proposal) => new wire.Proposal(proposal));
    const progress = { controllerEpoch: ballot.epoch, metadataOffset: metadata.image.offset };
    const heartbeat = this.#heartbeat && new wire.Heartbeat({ ...this.#heartbeat, ...progress });
    this.#proposals = [];
    this.#heartbeat = undefined;
    if (leaderId === from) {
      if (heartbeat) controller.send({ type: 'heartbeat', from, heartbeat });
      if (proposals.length > 0) controller.send({ type: 'proposals', from, proposals });
    } else {
      const channel = peers.channel(leaderId, 'control');
      if (heartbeat) channel?.post('heartbeats', heartbeat);
      for (const proposal of proposals) channel?.post('proposals', proposal);
    }
  };
}
