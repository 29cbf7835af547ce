import test from 'ava';
import { BoundCall } from '../../../../src/api/grpc/bound-call.ts';
import { encode } from '../../../../src/api/grpc/contract.ts';
import { GrpcService } from '../../../../src/api/grpc/service.ts';
import { NO_NODE } from '../../../../src/model/ids.ts';
import { ResponseBudget } from '../../../../src/platform/sockets/response-budget.ts';
import { stubScenario } from '../../../support/grpc-stub.ts';
import { createPartition, scenario } from '../../../support/scenario.ts';

const MiB = 1024 * 1024;
const BUDGET_BYTES = 16 * MiB;
const CALLS = 100;

const subscription = { topics: ['in'] };
const requests = {
  Read: { topic: 'in' },
  Poll: { subscription },
  Consume: { subscription, creditBytes: 10 * MiB },
};

/** A grpc-js call whose caller takes every response at once. */
const eagerCall = (request) => ({
  getDeadline: () => Infinity,
  start(listener) {
    this.listener = listener;
    listener.onReceiveMetadata({ get: () => [] });
  },
  startRead() {
    if (request) this.listener.onReceiveMessage(request, (request = undefined));
  },
  sendMessage: (_message, onSent) => queueMicrotask(onSent),
  sendStatus() {},
});

/** Starts many like calls on a node, and gives the means to ask what share another reader gets. */
function startCalls(t, cluster, method, request) {
  const { operations } = cluster.node(1);
  const clock = cluster.scheduler.clock();
  const service = new GrpcService({ operationsFor: () => operations }, clock, {});
  const budget = new ResponseBudget(BUDGET_BYTES);
  const openOutlet = () => budget.open(() => t.fail('A reader was cut off.'));
  for (let count = 0; count < CALLS; count++) {
    new BoundCall(eagerCall(encode(method, 'request', request)), MiB, openOutlet()).start(
      (call) => service.accept(method, call),
      () => {},
    );
  }
  return { service, budget, other: openOutlet() };
}

/** Holds back the fetches of a node that `isHeld` picks, until `release`. */
function holdFetches(cluster, isHeld = (_request) => true) {
  const { operations } = cluster.node(1);
  const fetch = operations.fetch.bind(operations);
  const waiting = [];
  operations.fetch = (...call) => (isHeld(call[0]) ? waiting.push(call) : fetch(...call));
  return {
    waiting,
    askedBytes: () => waiting.reduce((sum, [{ maxBytes }]) => sum + maxBytes, 0),
    release() {
      operations.fetch = fetch;
      for (const call of waiting) fetch(...call);
    },
  };
}

const MOST_ASKED_BYTES = BUDGET_BYTES + CALLS * 64 * 1024;

for (const [method, request] of Object.entries(requests)) {
  for (const partitionCount of [1, 8]) {
    test(`${method} calls that wait for the disk share the room, and give it back, of ${partitionCount} partitions`, (t) =>
      stubScenario(t, { voters: 1, partitionCount }, async ([stub], cluster) => {
        await stub.produce('in', 0, 'a');
        const held = holdFetches(cluster);
        const { service, budget, other } = startCalls(t, cluster, method, request);
        await cluster.until('all fetch', () => held.waiting.length >= CALLS);
        await cluster.sleep(10);
        t.true(held.askedBytes() <= MOST_ASKED_BYTES, `${held.askedBytes()} bytes`);
        budget.inspect(60_000);

        held.release();
        await cluster.sleep(100);
        t.is(other.shareBytes, BUDGET_BYTES / 8);
        service.close();
      }));
  }

  test(`${method} calls that wait for a leader leave the room to others`, (t) =>
    scenario(t, { voters: 3 }, async (cluster) => {
      const partition = await createPartition(cluster, [3], { name: 'in' });
      cluster.node(3).crash();
      await cluster.until('it is offline', () => partition.state.leader === NO_NODE);
      await cluster.sleep(500);
      const held = holdFetches(cluster);
      const { service, other } = startCalls(t, cluster, method, { ...request, offset: 0 });
      await cluster.until('all fetch', () => held.waiting.length >= CALLS);
      t.true(other.shareBytes > BUDGET_BYTES / 9, `${other.shareBytes} bytes`);
      service.close();
    }));
}

test('Read calls that wait at the end are not all answered with a full share', (t) =>
  stubScenario(t, { voters: 1, partitionCount: 1 }, async (_, cluster) => {
    const held = holdFetches(cluster, ({ maxWaitMs }) => maxWaitMs > 0);
    const { service, other } = startCalls(t, cluster, 'Read', requests.Read);
    await cluster.until('all wait', () => held.waiting.length >= CALLS);
    t.true(held.askedBytes() <= MOST_ASKED_BYTES, `${held.askedBytes()} bytes`);
    t.is(other.shareBytes, BUDGET_BYTES / 8);
    service.close();
  }));
