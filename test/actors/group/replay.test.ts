/** A coordinator on a log in memory, under random commands, against one that loads that log. */
import test from 'ava';
import { GroupCoordinator } from '../../../src/actors/group/coordinator.ts';
import { groupMachine } from '../../../src/actors/group/machine.ts';
import { commandCodecs, envelopes } from '../../../src/groups/commands.ts';
import { producerIdOf } from '../../../src/model/batch-header.ts';
import { success, unwrap } from '../../../src/model/errors.ts';
import {
  decodeMarker,
  encodeMarker,
  isMarker,
  isTransactional,
} from '../../../src/model/markers.ts';
import { decodeBatch, encodeBatch } from '../../../src/model/records.ts';
import { parseNodeSettings } from '../../../src/model/settings.ts';
import { silentLogger } from '../../../src/platform/silent-logger.ts';
import { seededRandom } from '../../../src/verify/simulator/seeded-random.ts';

const settings = unwrap(parseNodeSettings({ 'group.initial.rebalance.delay.ms': '0' }));
const topics = ['one', 'two'].map((name) => ({ id: name, name, partitions: [{}, {}, {}] }));
const byName = new Map(topics.map((topic) => [topic.name, topic]));
const cluster = { topicsById: byName, topicsByName: byName };

function load(stored, random) {
  const batches = [...stored];
  const deferred = [];
  const uptime = { nowMs: 0 };
  const append = (batch) => {
    batches.push(batch);
    coordinator.replay(batch);
  };
  const atOnce = (...values) => values.at(-1)();
  const seat = {
    settings,
    cluster,
    random,
    uptime,
    logger: silentLogger,
    clock: {
      now: () => 1,
      monotonicMs: () => uptime.nowMs,
      defer: (run) => deferred.push(run),
      setTimeout: (run) => deferred.push(run),
      clearTimeout() {},
    },
    watches: { created() {} },
    gatekeeper: { version: 0, permitsOnTopic: () => true },
    log: { append, whenCommitted: atOnce, whenCertain: atOnce },
    fail: (error) =>
      deferred.push(() => {
        throw error;
      }),
  };
  const coordinator = new GroupCoordinator(seat, groupMachine, (_write, _deadlineMs, reply) =>
    reply(success()),
  );
  const drain = () => {
    while (deferred.length > 0) deferred.shift()();
  };
  /** Gives the answer too, if that comes at once. */
  const call = (kind, request, then) => {
    const codecs = commandCodecs[kind];
    const command = envelopes.encode({
      kind,
      groupId: 'g',
      request: codecs.request.encode(request),
    });
    let answer;
    coordinator.command(command, kind === 'fetch' ? 0 : Infinity, (result) => {
      answer = result.ok ? codecs.answer.decode(result.value) : result.code;
      then?.(answer);
    });
    return answer;
  };
  stored.forEach((batch) => coordinator.replay(batch));
  coordinator.activate();
  drain();
  return {
    batches,
    append,
    call,
    drain,
    pass(delayMs) {
      uptime.nowMs += delayMs;
      coordinator.tick();
    },
    view: () => [
      call('describe'),
      call('fetch', { stable: true }),
      call('fetch', { stable: false }),
    ],
  };
}

/** Cleans a prefix as the cleaner may: superseded records go or stay by chance, and so do tombstones. */
function compact(batches, random) {
  const verdictOf = (at) =>
    !isTransactional(batches[at]) ||
    batches
      .slice(at)
      .map(decodeMarker)
      .find((marker) => marker?.producer.id === producerIdOf(batches[at]))?.commit;
  const open = batches.findIndex((_, at) => verdictOf(at) === undefined);
  const end = Math.min(
    open < 0 ? Infinity : open,
    Math.floor(random.fraction() * 1.5 * batches.length),
  );
  const prefix = batches
    .slice(0, end)
    .map((batch, at) => (isMarker(batch) || !verdictOf(at) ? [] : decodeBatch(batch)));
  const last = new Map(prefix.flat().map((record) => [record.key.toString('hex'), record]));
  const isThorough = random.chance(0.5);
  const stays = (record) =>
    last.get(record.key.toString('hex')) === record
      ? record.value || !isThorough
      : !isThorough && random.chance(0.3);
  const cleaned = prefix.flatMap((records, at) => {
    const kept = records.filter(stays);
    return isMarker(batches[at]) ? [batches[at]] : kept.length > 0 ? [encodeBatch(kept)] : [];
  });
  return [...cleaned, ...batches.slice(end)];
}

/** Members that lose answers, dawdle, restart and vanish. `holds` is what each believes it may read. */
function actions(live, random, members) {
  const { pick } = random;
  const member = pick(members);
  const claim = { memberId: member.id, epoch: member.epoch, instanceId: member.instanceId };
  const topic = pick(topics).id;
  const offsets = [{ topicId: topic, partition: pick([0, 1]), offset: live.batches.length }];
  const producer = { id: pick([1, 2]), epoch: 0 };
  const transaction = {
    transactionalId: 'job',
    enrols: true,
    producerId: producer.id,
    producerEpoch: 0,
  };
  const forget = () => Object.assign(member, { id: '', epoch: 0, holds: [], owned: [] });

  const heartbeat = (fields) => {
    member.id ||= random.bytes(4).toString('hex');
    const { id } = member;
    // Only over gRPC can an earlier heartbeat come again, late.
    const isLate =
      member.origin === 'grpc' && member.last?.member.memberId === id && random.chance(0.2);
    if (!isLate) member.holds = member.owned;
    const subscription = member.epoch === 0 && { topics: ['one', 'two'], sessionTimeoutMs: 3000 };
    const request = {
      origin: member.origin,
      member: { ...claim, memberId: id },
      owned: member.owned,
      ...subscription,
      ...fields,
    };
    if (!isLate && random.chance(0.3)) member.last = request;
    live.call('heartbeat', isLate ? member.last : request, (answer) => {
      if (member.id !== id || isLate || random.chance(0.2)) return;
      if (typeof answer === 'string') return forget();
      if (answer.epoch < member.epoch) return;
      Object.assign(member, {
        epoch: answer.epoch,
        owned: answer.assignment,
        holds: [...answer.assignment, ...answer.revoking],
      });
    });
    live.drain();
  };
  const join = () => {
    const protocols = [{ name: 'plain', metadata: Buffer.from(pick(['x', 'x', 'y'])) }];
    const timeouts = { sessionTimeoutMs: 3000, rebalanceTimeoutMs: 1000 };
    live.call(
      'join',
      { ...claim, ...timeouts, clientId: 'c', protocolType: 'test', protocols },
      (answer) => {
        if (typeof answer === 'string') forget();
        else Object.assign(member, { id: answer.memberId, epoch: answer.generation });
      },
    );
  };
  const sync = () =>
    live.call('sync', {
      member: claim,
      assignments: [{ memberId: member.id, assignment: random.bytes(2) }],
    });
  const own =
    member.origin === 'classic'
      ? [join, join, sync, sync]
      : [
          heartbeat,
          heartbeat,
          heartbeat,
          () => heartbeat({ topics: [topic], assignor: pick(['range', 'roundrobin', 'uniform']) }),
        ];
  return pick([
    ...own,
    ...own,
    ...own,
    () => live.pass(400),
    () => live.call('commit', { offsets, member: pick([claim, undefined]) }),
    () => live.call('commit', { offsets, member: { memberId: '', epoch: -1 }, transaction }),
    () =>
      live.append(
        encodeMarker({ producer, commit: random.chance(0.7), coordinatorEpoch: 0, turn: 0 }, 1),
      ),
    pick([
      forget,
      () => live.call('remove', { members: [claim] }),
      () => live.call('delete'),
      () => live.call('deleteOffsets', { partitions: offsets }),
    ]),
  ]);
}

function* history(seed, origins) {
  const random = seededRandom(seed);
  const live = load([], random);
  const members = origins.map((origin, at) => ({
    origin,
    id: '',
    epoch: 0,
    holds: [],
    owned: [],
    instanceId: at === 0 ? 'static' : undefined,
  }));
  for (let step = 0; step < 200; step++) {
    actions(live, random, members)();
    live.drain();
    yield { live, members, random, step };
  }
}

test('live state and replayed state are the same, however the log was compacted (Redpanda #31483)', (t) => {
  const states = new Set();
  for (let seed = 1; seed <= 12; seed++) {
    const origins = [
      ['grpc', 'kafka', 'grpc'],
      ['classic', 'classic', 'classic'],
      ['classic', 'kafka'],
    ][seed % 3];
    for (const { live, random, step } of history(seed, origins)) {
      if (step % 10 > 0) continue;
      live.pass(0);
      const view = live.view();
      states.add(view[0].state);
      t.deepEqual(
        load(compact(live.batches, random), random).view(),
        view,
        `seed ${seed}, step ${step}`,
      );
    }
  }
  t.deepEqual(
    ['Empty', 'Reconciling', 'PreparingRebalance', 'CompletingRebalance', 'Stable'].filter(
      (state) => !states.has(state),
    ),
    [],
  );
});

test('no two members ever believe that they hold one partition', (t) => {
  let held = 0;
  for (let seed = 1; seed <= 40; seed++) {
    for (const { live, members, step } of history(seed, ['grpc', 'kafka', 'grpc', 'grpc'])) {
      // One that is fenced may believe what it likes.
      const isMember = ({ id: memberId, epoch }) =>
        Array.isArray(live.call('fetch', { member: { memberId, epoch } }));
      const claims = members
        .filter(isMember)
        .flatMap(({ holds }) =>
          holds.flatMap(({ topicId, partitions }) => partitions.map((at) => topicId + at)),
        );
      if (new Set(claims).size < claims.length)
        t.fail(`Seed ${seed}, step ${step}: ${claims.join()}`);
      held += claims.length;
    }
  }
  t.true(held > 10_000);
});
