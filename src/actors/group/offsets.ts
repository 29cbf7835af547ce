/** The guards and actions that change a group's offsets. */
import { unknownGroup } from '../../groups/group.ts';
import * as rules from '../../groups/offset-rules.ts';
import type { TopicState } from '../../model/cluster.ts';
import { failure } from '../../model/errors.ts';
import { quote } from '../../model/ids.ts';
import { anyEvent, on } from './context.ts';

export const offsetGuards = {
  isFencedCommit: on(
    'commit',
    ({ group }, { request }) => rules.checkCommitter(group, request) !== undefined,
  ),
  isOutsideTransaction: on('commit', (_, { request }) => !request.transaction),
  isUnknown: anyEvent(({ group }) => !group.exists),
  hidesItsTopics: anyEvent(({ group }) => rules.classicTopics(group) === undefined),
};

export const offsetActions = {
  refuseCommit: on('commit', ({ group, seat, desk }, call) => {
    const why = rules.checkCommitter(group, call.request)!;
    seat.logger.debug('group.commit-fenced', { group: group.id, code: why.code });
    desk.answer(call, why);
  }),
  storeOffsets: on(['commit', 'reset'], ({ group, seat, desk }, call) => {
    const transaction = call.type === 'commit' ? call.request.transaction : undefined;
    desk.run(call, rules.decideCommit(group, call.request, seat, seat.clock.now()), transaction);
  }),
  deleteOffsets: on('deleteOffsets', ({ group, seat, desk, subscriptions }, call) => {
    const listed = rules.classicTopics(group);
    const members = [...group.members.values()];
    const isRead = (topic: TopicState) =>
      !!listed?.has(topic.name) || members.some((member) => subscriptions.reads(member, topic));
    desk.run(
      call,
      rules.decideOffsetDeletion(group, call.request.partitions, seat.cluster, isRead),
    );
  }),
  deleteGroup: on('delete', ({ group, desk }, call) =>
    desk.run(call, { records: rules.deletion(group), answer: undefined }),
  ),
  refuseUnknown: on(['delete', 'deleteOffsets'], ({ group, desk }, call) => {
    desk.answer<never>(call, unknownGroup(group.id));
  }),
  refuseNotEmpty: on(['reset', 'delete', 'deleteOffsets'], ({ group, desk }, call) => {
    const message = `Group ${quote(group.id)} has members. Stop them first.`;
    desk.answer<never>(call, failure('GROUP_NOT_EMPTY', message));
  }),
  dropOrphans: anyEvent(({ group, seat, desk }) => desk.write(rules.orphans(group, seat.cluster))),
  expireOffsets: anyEvent(({ group, seat, desk }) => {
    const records = group.exists ? rules.expiry(group, seat.settings, seat.clock.now()) : [];
    if (records.length > 0) seat.logger.debug('group.offsets-expired', { group: group.id });
    desk.write(records);
  }),
};
