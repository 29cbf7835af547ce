import test from 'ava';
import fc from 'fast-check';
import { BLANK_MEMBER } from '../../src/groups/records.ts';
import { Subscriptions } from '../../src/groups/subscriptions.ts';

const names = ['__consumer_offsets', 'a1', 'a2', 'b1', 'b2'];
const topics = new Map(names.map((name) => [name, { id: name, name, partitions: [{}] }]));
const anyMember = fc.record({
  isGrpc: fc.boolean(),
  pattern: fc.constantFrom('', '', 'a.', '.*'),
  topics: fc.subarray(['a1', 'b1', 'missing']),
});

test('each topic has just the members that read it, in a list that like topics share', (t) => {
  const property = fc.property(fc.array(anyMember, { maxLength: 8 }), (wishes) => {
    const members = wishes.map((wish) => ({ ...BLANK_MEMBER, ...wish }));
    const subscriptions = new Subscriptions({ topicsById: topics, topicsByName: topics });
    const expected = Array.from(topics.values(), (topic) => ({
      id: topic.id,
      partitionCount: 1,
      subscribers: members.flatMap((member, at) => (subscriptions.reads(member, topic) ? at : [])),
    })).filter(({ subscribers }) => subscribers.length > 0);
    const resolved = subscriptions.resolve(members);
    t.deepEqual(resolved, expected);
    const lists = resolved.map(({ subscribers }) => subscribers);
    t.is(new Set(lists).size, new Set(lists.map(String)).size);
  });
  fc.assert(property, { seed: 1 });
});
