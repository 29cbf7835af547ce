/** The group operations of a node. Each is one command to the group's coordinator. */
import { GroupCoordinator, type Admit } from '../actors/group/coordinator.ts';
import type { GroupMachine } from '../actors/group/charts.ts';
import {
  checkIdLength,
  commandCodecs,
  envelopes,
  type AnswerOf,
  type CommandKind,
  type RequestOf,
} from '../groups/commands.ts';
import { checkHeartbeat } from '../groups/consumer-rules.ts';
import { failure, success, type Failure, type Result } from '../model/errors.ts';
import { JOIN_EPOCH, type GroupOperations, type GroupRequest } from '../model/group-operations.ts';
import { newUuid } from '../model/ids.ts';
import { OFFSETS_TOPIC } from '../model/internal-topics.ts';
import type { NodeSettings } from '../model/settings.ts';
import type { Random } from '../platform/ports.ts';
import type { Coordinators } from './coordinators.ts';

interface Options {
  readonly coordinators: Coordinators;
  readonly machine: GroupMachine;
  readonly admit: Admit;
  readonly settings: NodeSettings;
  readonly random: Random;
}

const MAX_COMMAND_BYTES = 16 * 1024 * 1024;
const MAX_ENTRIES = 20_000;

/** `reads` and `repeats` may be sent again after an attempt whose outcome is unknown. */
type Effect = 'reads' | 'repeats' | 'once';

function encode<Kind extends CommandKind>(
  kind: Kind,
  groupId: string,
  request: RequestOf<Kind>,
): Buffer {
  return envelopes.encode({ kind, groupId, request: commandCodecs[kind].request.encode(request) });
}

function checkCount({ length }: readonly unknown[]): Failure | undefined {
  if (length <= MAX_ENTRIES) return undefined;
  return failure('REQUEST_TOO_LARGE', `One call may name ${MAX_ENTRIES} partitions or members.`);
}

/** Has the node coordinate groups, and gives its way to call on any group. */
export function serveGroups({
  coordinators,
  machine,
  admit,
  settings,
  random,
}: Options): GroupOperations {
  coordinators.host(OFFSETS_TOPIC, (seat) => new GroupCoordinator(seat, machine, admit));

  function call<Kind extends CommandKind>(
    kind: Kind,
    effect: Effect,
    { groupId, timeoutMs, forward }: GroupRequest,
    request: RequestOf<Kind>,
    malformed?: Failure,
  ): Promise<Result<AnswerOf<Kind>>> {
    return new Promise((resolve) => {
      if (groupId === '') return resolve(failure('INVALID_GROUP_ID', 'The group id is empty.'));
      const refusal = checkIdLength('INVALID_GROUP_ID', 'group id', groupId) ?? malformed;
      if (refusal) return resolve(refusal);
      const command = encode(kind, groupId, request);
      if (command.length > MAX_COMMAND_BYTES) {
        return resolve(
          failure('REQUEST_TOO_LARGE', `A call on a group may have ${MAX_COMMAND_BYTES} bytes.`),
        );
      }
      const repeatable = effect !== 'once';
      coordinators.call(
        { topic: OFFSETS_TOPIC, key: groupId, command, timeoutMs, forward, repeatable },
        (result) => {
          if (result.ok) resolve(success(commandCodecs[kind].answer.decode(result.value)));
          else resolve(effect === 'reads' ? { ...result, outcome: 'failed' } : result);
        },
      );
    });
  }

  return {
    heartbeat(request) {
      const { member } = request;
      const memberId = member.memberId || (member.epoch === JOIN_EPOCH ? newUuid(random) : '');
      const named = { ...request, member: { ...member, memberId } };
      return call('heartbeat', 'repeats', request, named, checkHeartbeat(named, settings));
    },
    joinClassic: (request) => call('join', request.memberId ? 'repeats' : 'once', request, request),
    syncClassic: (request) => call('sync', 'repeats', request, request),
    heartbeatClassic: (request) => call('classicHeartbeat', 'repeats', request, request.member),
    removeMembers: (request) =>
      call('remove', 'once', request, request, checkCount(request.members)),
    commitOffsets(request) {
      const effect = request.onlyForward ? 'repeats' : 'once';
      return call('commit', effect, request, request, checkCount(request.offsets));
    },
    resetOffsets: (request) => call('reset', 'once', request, request, checkCount(request.offsets)),
    fetchOffsets: (request) =>
      call('fetch', 'reads', request, request, checkCount(request.partitions ?? [])),
    deleteOffsets: (request) =>
      call('deleteOffsets', 'once', request, request, checkCount(request.partitions)),
    describe: (request) => call('describe', 'reads', request, undefined),
    delete: (request) => call('delete', 'once', request, undefined),
    list: ({ timeoutMs, forward }) =>
      coordinators.list(
        { topic: OFFSETS_TOPIC, command: encode('list', '', undefined), timeoutMs, forward },
        {
          decode: (answer) => commandCodecs.list.answer.decode(answer),
          keyOf: ({ groupId }) => groupId,
        },
      ),
  };
}
