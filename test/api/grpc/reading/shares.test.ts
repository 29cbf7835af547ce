import test from 'ava';
import { BoundCall } from '../../../../src/api/grpc/bound-call.ts';
import { encode } from '../../../../src/api/grpc/contract.ts';
import { GrpcService } from '../../../../src/api/grpc/service.ts';
import { ResponseBudget } from '../../../../src/platform/sockets/response-budget.ts';
import { stubScenario } from '../../../support/grpc-stub.ts';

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

for (const [method, request] of Object.entries(requests)) {
  test(`${method} calls that wait for the disk together share the room, and give it back`, (t) =>
    stubScenario(t, { voters: 1, partitionCount: 1 }, async ([stub], cluster) => {
      await stub.produce('in', 0, 'a');
      const { operations } = cluster.node(1);
      const fetch = operations.fetch.bind(operations);
      const waiting = [];
      operations.fetch = (...call) => waiting.push(call);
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
      await cluster.until('all fetch', () => waiting.length >= CALLS);
      const askedBytes = waiting.reduce((sum, [{ maxBytes }]) => sum + maxBytes, 0);
      t.true(askedBytes <= BUDGET_BYTES + CALLS * 64 * 1024, `${askedBytes} bytes`);
      budget.inspect(60_000);

      operations.fetch = fetch;
      for (const call of waiting) fetch(...call);
      await cluster.sleep(100);
      t.is(openOutlet().shareBytes, BUDGET_BYTES / 8);
      service.close();
    }));
}
