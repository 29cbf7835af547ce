/** Kafka connections to the nodes of a simulated cluster, where time and faults are scripted. */
import { Connection } from '../../src/api/kafka/connection.ts';
import { sessionIds } from '../../src/api/kafka/fetching/session-ids.ts';
import { ProducerConnections } from '../../src/api/kafka/producer-connections.ts';
import { SimulatedCluster } from '../../src/verify/simulator/simulated-cluster.ts';
import { KafkaClient } from './kafka-client.ts';

/** The script gets the cluster, and a function that connects to one of its nodes, as anybody. */
export async function kafkaScenario(t, options, script) {
  const cluster = new SimulatedCluster(options);
  for (const node of cluster.nodes) node.endpoints.kafka = `${node.host}:9092`;
  const newSessionId = sessionIds();
  const listeners = new Map(
    cluster.nodes.map((node) => [
      node,
      { newSessionId, producerConnections: new ProducerConnections() },
    ]),
  );
  t.teardown(() => t.passed || t.log(cluster.log.toString().slice(-5000)));
  await cluster.run(async () => {
    await cluster.start();
    await script(cluster, (node = cluster.node(1), caller?) =>
      connect(cluster, node, listeners.get(node), caller),
    );
  });
}

/** Creates a topic whose partitions all have these replicas, the first of which leads. */
export const placed = (replicas, partitionCount = 1) => ({
  assignments: Array.from({ length: partitionCount }, (_, partitionIndex) => ({
    partitionIndex,
    brokerIds: replicas,
  })),
});

/** The client's `wire` also shows what the node's end of the connection did. */
function connect(cluster, node, listener, caller) {
  const clock = cluster.scheduler.clock();
  const wire = {
    reading: true,
    /** While this is set, the connection is told that the client takes no more. */
    full: false,
    writes: [],
    calls: { append: 0, fetch: 0, findOffset: 0 },
    watches: 0,
    logged: [],
    write: (bytes) => connection.receive(bytes),
    end: () => connection.inputEnded(),
    drain() {
      wire.full = false;
      connection.drained();
    },
  };
  const client = new KafkaClient(wire);
  const transport = {
    address: 'client:1',
    outlet: { shareBytes: Infinity, hold() {}, reserve() {} },
    write(pieces) {
      wire.writes.push(pieces);
      client.received(Buffer.concat(pieces));
      return !wire.full;
    },
    setReading: (reading) => (wire.reading = reading),
    close: () => client.disconnected(),
  };
  const log = (event, fields) => wire.logged.push({ event, ...fields });
  const logger = { debug: log, info: log, warn: log, error: log };
  const connection = new Connection(transport, {
    operations: counted(caller ? node.gatekeeper.operationsFor(caller) : node.operations, wire),
    clock,
    logger,
    ...listener,
  });
  return client;
}

function counted(operations, wire) {
  const watch = (...watched) => {
    const unwatch = operations.watch(...watched);
    wire.watches++;
    return () => {
      wire.watches--;
      unwatch();
    };
  };
  return new Proxy(operations, {
    get(target, name) {
      if (name === 'watch') return watch;
      if (name in wire.calls) wire.calls[name]++;
      return typeof target[name] === 'function' ? target[name].bind(target) : target[name];
    },
  });
}
