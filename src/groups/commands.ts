/** What a group coordinator can be asked, and how that travels between nodes. */
import { wire } from '#generated/internal';
import { failure, type ErrorCode, type Failure } from '../model/errors.ts';
import type * as op from '../model/group-operations.ts';
import { codecOf, type Codec } from '../model/codec.ts';

type Body<Request> = Omit<Request, keyof op.GroupRequest>;

export type Heartbeat = Body<op.Heartbeat>;
export type Join = Body<op.ClassicJoin>;
export type Sync = Body<op.ClassicSync>;
export type Commit = Body<op.CommitOffsets>;
export type Fetch = Body<op.FetchOffsets>;

interface Calls {
  heartbeat: [Heartbeat, op.Membership];
  join: [Join, op.ClassicJoined];
  sync: [Sync, op.ClassicSynced];
  classicHeartbeat: [op.MemberClaim, void];
  remove: [Body<op.RemoveMembers>, op.Refusals];
  commit: [Commit, op.Refusals];
  reset: [Body<op.ResetOffsets>, op.Refusals];
  fetch: [Fetch, readonly op.FetchedOffset[]];
  deleteOffsets: [Body<op.DeleteOffsets>, op.Refusals];
  describe: [void, op.GroupDescription];
  list: [void, readonly op.GroupSummary[]];
  delete: [void, void];
}

export type CommandKind = keyof Calls;
export type RequestOf<Kind extends CommandKind> = Calls[Kind][0];
export type AnswerOf<Kind extends CommandKind> = Calls[Kind][1];

/** For a value that travels in another shape. */
function reshaped<Value, Shape>(
  type: Parameters<typeof codecOf>[0],
  to: (value: Value) => Shape,
  from: (shape: Shape) => Value,
): Codec<Value> {
  const codec = codecOf<Shape>(type);
  return {
    encode: (value) => codec.encode(to(value)),
    decode: (bytes) => from(codec.decode(bytes)),
  };
}

const nothing = reshaped<void, object>(
  wire.GroupNothing,
  () => ({}),
  () => undefined,
);

const heartbeat = reshaped(
  wire.GroupHeartbeat,
  ({ topics, owned, ...rest }: Heartbeat) => ({
    ...rest,
    topics: topics && { list: topics },
    owned: owned && { list: owned },
  }),
  ({ topics, owned, ...rest }) => ({ ...rest, topics: topics?.list, owned: owned?.list }),
);

const fetch = reshaped(
  wire.GroupOffsetQuery,
  (request: Fetch) => ({ ...request, all: !request.partitions }),
  ({ all, ...request }) => (all ? { ...request, partitions: undefined } : request),
);

const refusals = reshaped<
  op.Refusals,
  { refusals: { index: number; code: ErrorCode; message: string }[] }
>(
  wire.GroupRefusals,
  (refused) => ({ refusals: Array.from(refused, ([index, why]) => ({ index, ...why })) }),
  (shape) =>
    new Map(shape.refusals.map(({ index, code, message }) => [index, failure(code, message)])),
);

const fetched = reshaped(
  wire.GroupOffsets,
  (offsets: AnswerOf<'fetch'>) => ({ offsets }),
  ({ offsets }) => offsets,
);

const listed = reshaped(
  wire.GroupList,
  (groups: AnswerOf<'list'>) => ({ groups }),
  ({ groups }) => groups,
);

export const commandCodecs: {
  [Kind in CommandKind]: { request: Codec<RequestOf<Kind>>; answer: Codec<AnswerOf<Kind>> };
} = {
  heartbeat: { request: heartbeat, answer: codecOf(wire.GroupMembership) },
  join: { request: codecOf(wire.GroupJoin), answer: codecOf(wire.GroupJoined) },
  sync: { request: codecOf(wire.GroupSync), answer: codecOf(wire.GroupSynced) },
  classicHeartbeat: { request: codecOf(wire.GroupClaim), answer: nothing },
  remove: { request: codecOf(wire.GroupRemoval), answer: refusals },
  commit: { request: codecOf(wire.GroupCommit), answer: refusals },
  reset: { request: codecOf(wire.GroupCommit), answer: refusals },
  fetch: { request: fetch, answer: fetched },
  deleteOffsets: { request: codecOf(wire.GroupOffsetQuery), answer: refusals },
  describe: { request: nothing, answer: codecOf(wire.GroupDescription) },
  list: { request: nothing, answer: listed },
  delete: { request: nothing, answer: nothing },
};

export const envelopes = codecOf<{ kind: CommandKind; groupId: string; request: Uint8Array }>(
  wire.GroupCommand,
);

const MAX_ID_BYTES = 512;

/** For the ids in a record's key, which a batch repeats for every record. */
export function checkIdLength(code: ErrorCode, what: string, id = ''): Failure | undefined {
  if (Buffer.byteLength(id) <= MAX_ID_BYTES) return undefined;
  return failure(code, `The ${what} is longer than ${MAX_ID_BYTES} bytes.`);
}
