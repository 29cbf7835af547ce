import { wire } from '#generated/internal';
import { encodeHello } from '../../src/peers/greeting.ts';

let hosts = 0;

/** Dials a simulated node as another node would, and says only what the test tells it to. */
export async function scriptedPeer(cluster, to, lane, identity) {
  const host = `scripted-${++hosts}`;
  const network = cluster.network.attach(host, cluster.scheduler.clock()).port(host);
  const heard = [];
  const peer = {
    isClosed: false,
    heard: (kind) => heard.flatMap((envelope) => envelope[kind] ?? []),
    async send(envelope) {
      stream.send(Buffer.isBuffer(envelope) ? envelope : wire.Envelope.encode(envelope).finish());
      await cluster.sleep(100);
    },
  };
  const stream = network.dial(to.endpoints.peer, {
    message: (bytes) => heard.push(wire.Envelope.decode(bytes)),
    closed: () => (peer.isClosed = true),
  });
  const diskId = to.operations.cluster.brokers.get(identity.nodeId)?.diskId ?? 'disk';
  const own = { diskId, incarnation: host, clusterId: '', foundingId: '', ...identity };
  await peer.send(encodeHello(own, { nodeId: identity.toNodeId ?? to.id, lane }, 1));
  return peer;
}
