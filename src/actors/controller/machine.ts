import { assign, setup } from 'xstate';
import type { wire } from '#generated/internal';
import { fenceBroker, registerBroker, unfenceBroker } from '../../metadata/broker-rules.ts';
import { finishMoves } from '../../metadata/move-rules.ts';
import { decideProposals } from '../../metadata/partition-rules.ts';
import { brokerRecord } from '../../metadata/records.ts';
import type { BrokerState } from '../../model/cluster.ts';
import { failure, success, type Reply } from '../../model/errors.ts';
import { repairVoters } from '../../raft/membership.ts';
import type { Leadership } from '../../replication/leadership.ts';
import { narrowing } from '../narrowing.ts';
import { decide } from './commands.ts';
import { Office, type ControllerInput } from './office.ts';

export interface ControllerContext extends ControllerInput {
  readonly office: Office | undefined;
}

type Event =
  | { type: 'activate'; leadership: Leadership }
  | { type: 'deactivate' }
  | { type: 'heartbeat'; from: number; heartbeat: wire.Heartbeat }
  | { type: 'proposals'; from: number; proposals: readonly wire.Proposal[] }
  | {
      type: 'command';
      command: wire.Command;
      deadlineMs: number;
      reply: Reply<wire.Decision.$Properties>;
    }
  | { type: 'tick' };

/** Whatever runs in `active` may count on an office. */
type Active = ControllerContext & { readonly office: Office };
const on = narrowing<ControllerContext, Event, Active>();

function fence({ office, logger }: Active, broker: BrokerState, reason: string): void {
  logger.warn('broker.fenced', { broker: broker.id, reason });
  office.runtime.write(fenceBroker(office, broker));
}

/** Decides every change to the metadata. It is active on the quorum's leader, and only there. */
export const controllerMachine = setup({
  types: {} as { context: ControllerContext; events: Event; input: ControllerInput },
  guards: {
    // One meant for an earlier controller may come from a process that has since been replaced.
    isStale: on('heartbeat', ({ office }, { heartbeat }) => {
      return heartbeat.controllerEpoch !== office.leadership.epoch;
    }),
    isImpostor: on('heartbeat', ({ office }, { from, heartbeat }) => {
      const broker = office.brokers.get(from);
      return broker?.fenced === false && broker.diskId !== heartbeat.diskId;
    }),
    isNewIncarnation: on('heartbeat', ({ office }, { from, heartbeat }) => {
      return office.brokers.get(from)?.incarnation !== heartbeat.incarnation;
    }),
    isLeaving: on('heartbeat', ({ office }, { from, heartbeat }) => {
      return heartbeat.stopping && office.image.isLive(from);
    }),
    reportsOtherRoom: on('heartbeat', ({ office }, { from, heartbeat }) => {
      return office.brokers.get(from)!.isFull !== heartbeat.isFull;
    }),
    mayBeUnfenced: on('heartbeat', ({ office, uptime }, { from, heartbeat }) => {
      const { fenced, epoch } = office.brokers.get(from)!;
      const knowsItsEpoch = heartbeat.metadataOffset > epoch;
      return (
        fenced &&
        knowsItsEpoch &&
        !heartbeat.stopping &&
        office.liveness.mayReturn(from, uptime.nowMs)
      );
    }),
  },
  actions: {
    takeOffice: assign(
      on('activate', (context, { leadership }) => ({ office: new Office(context, leadership) })),
    ),
    leaveOffice: assign(
      on('deactivate', ({ office }) => {
        office.spreading.close();
        return { office: undefined };
      }),
    ),
    register: on('heartbeat', ({ office, logger, uptime }, { from, heartbeat }) => {
      const isWiped = (office.brokers.get(from)?.diskId ?? heartbeat.diskId) !== heartbeat.diskId;
      logger.info(isWiped ? 'broker.registered-wiped' : 'broker.registered', { broker: from });
      office.liveness.begin(from, uptime.nowMs);
      office.runtime.write(registerBroker(office, from, heartbeat));
    }),
    noteHeartbeat: on('heartbeat', ({ office, uptime }, { from, heartbeat }) => {
      office.liveness.heard(from, heartbeat.metadataOffset, uptime.nowMs);
    }),
    unfence: on('heartbeat', ({ office, logger }, { from }) => {
      logger.info('broker.unfenced', { broker: from });
      office.runtime.write(unfenceBroker(office, office.brokers.get(from)!));
    }),
    recordRoom: on('heartbeat', ({ office, logger }, { from, heartbeat: { isFull } }) => {
      logger.warn(isFull ? 'broker.full' : 'broker.has-room', { broker: from });
      office.runtime.write([brokerRecord({ ...office.brokers.get(from)!, isFull })]);
    }),
    fenceSender: on('heartbeat', (context, { from }) => {
      fence(context, context.office.brokers.get(from)!, 'it is stopping');
    }),
    fenceTheLost: on('tick', (context) => {
      const { office, peers, uptime, settings } = context;
      for (const broker of office.liveBrokers) {
        const silentMs = office.liveness.silentMs(broker.id, uptime.nowMs);
        const isSilent = silentMs > settings['broker.session.timeout.ms'];
        if (!isSilent && !peers.isBroken(broker.id, 'control')) continue;
        office.liveness.fenced(broker.id, uptime.nowMs);
        fence(context, broker, isSilent ? 'it sent no heartbeat' : 'its connection broke');
      }
    }),
    repairVoters: on('tick', ({ office }) => {
      const voters = repairVoters(office);
      if (voters) office.runtime.write([{ voters: { voters } }]);
    }),
    finishMoves: on('tick', ({ office }) => office.runtime.write(finishMoves(office))),
    decideProposals: on('proposals', ({ office }, { from, proposals }) => {
      office.runtime.write(decideProposals(office.image, from, proposals));
    }),
    runCommand: on('command', (context, { command, deadlineMs, reply }) => {
      const { office } = context;
      const decided = decide(context, office, command);
      if (!decided.ok) return office.runtime.run(decided, deadlineMs, reply);
      const records = command.validateOnly ? [] : decided.value.records;
      const answer = {
        ...decided.value.decision,
        metadataOffset: office.image.offset + records.length,
      };
      // Even with no records: it may repeat a change whose first answer was lost.
      const takesRightsAway = command.kind === 'access' && !command.validateOnly;
      const mustSpread =
        takesRightsAway ||
        records.some(({ topic, partition, deletion }) => topic ?? partition ?? deletion);
      office.runtime.run(success({ records, answer }), deadlineMs, (result) => {
        if (!result.ok || !mustSpread) return reply(result);
        const isDeletion = command.kind === 'deleteTopic' || takesRightsAway;
        office.spreading.add({
          offset: answer.metadataOffset,
          isDeletion,
          answer: (doubt) => reply(doubt ?? result),
        });
      });
    }),
    answerWhatHasSpread: on(['heartbeat', 'tick'], ({ office }) =>
      office.spreading.answerWhatIsDue(),
    ),
    refuseCommand: on('command', ({ member }, { reply }) => {
      reply(failure('NOT_CONTROLLER', `Node ${member.id} is not the controller.`));
    }),
  },
}).createMachine({
  id: 'controller',
  context: ({ input }) => ({ ...input, office: undefined }),
  initial: 'standby',
  states: {
    standby: {
      on: { activate: 'active', command: { actions: 'refuseCommand' } },
    },
    active: {
      entry: 'takeOffice',
      exit: 'leaveOffice',
      on: {
        deactivate: 'standby',
        heartbeat: [
          { guard: 'isStale' },
          { guard: 'isImpostor' },
          { guard: 'isNewIncarnation', actions: 'register' },
          { guard: 'isLeaving', actions: 'fenceSender' },
          { guard: 'reportsOtherRoom', actions: ['noteHeartbeat', 'recordRoom'] },
          { guard: 'mayBeUnfenced', actions: ['noteHeartbeat', 'unfence'] },
          { actions: ['noteHeartbeat', 'answerWhatHasSpread'] },
        ],
        proposals: { actions: 'decideProposals' },
        command: { actions: 'runCommand' },
        tick: { actions: ['fenceTheLost', 'repairVoters', 'finishMoves', 'answerWhatHasSpread'] },
      },
    },
  },
});
