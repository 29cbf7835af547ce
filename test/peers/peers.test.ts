import test from 'ava';
import { wire } from '#generated/internal';
import { createPartition, scenario } from '../support/scenario.ts';
import { scriptedPeer } from '../support/scripted-peer.ts';

test('a node votes once in an epoch, even across power loss', (t) =>
  scenario(t, {}, async (cluster) => {
    const [voter, ...others] = cluster.nodes;
    for (const node of others) node.crash();
    const ask = async (nodeId, epoch) => {
      const candidate = await scriptedPeer(cluster, voter, 'control', { nodeId });
      await candidate.send({ voteRequests: [{ epoch, lastEpoch: 40, endOffset: 1000 }] });
      return candidate.heard('votes').length;
    };
    await cluster.sleep(2000);
    t.deepEqual([await ask(2, 50), await ask(3, 50)], [1, 0]);
    voter.losePower();
    await voter.start();
    await cluster.sleep(2000);
    t.deepEqual([await ask(3, 50), await ask(3, 51)], [0, 1]);
  }));

test('a leader feeds only a follower of its own epoch', (t) =>
  scenario(t, {}, async (cluster) => {
    const [leader] = cluster.nodes;
    const topic = await createPartition(cluster, [1, 2, 3]);
    await topic.append(leader, 'a');
    await cluster.node(3).stop();
    await cluster.sleep(2000);
    const follower = await scriptedPeer(cluster, leader, 'data', { nodeId: 3 });
    const { topicId, state } = topic;
    const follows = [-1, 1, 0].map((step, session) => {
      return { session, topicId, leaderEpoch: state.leaderEpoch + step, lastEpoch: -1 };
    });
    for (const follow of follows) await follower.send({ follows: [follow] });
    t.deepEqual(
      follower.heard('appends').map(({ session }) => session),
      [2],
    );
  }));

test('a stranger is told why it is refused, and the cluster carries on', (t) =>
  scenario(t, {}, async (cluster) => {
    const [node] = cluster.nodes;
    const cases = [
      [{ nodeId: 9, clusterId: 'other' }, /node 9 belongs to cluster "other", and node 1 to/],
      [{ nodeId: 9, toNodeId: 2 }, /given for node 2 is that of node 1/],
      [{ nodeId: 2, diskId: 'other' }, /another node 2/],
    ];
    for (const [identity, reason] of cases) {
      const stranger = await scriptedPeer(cluster, node, 'control', identity);
      t.regex(stranger.heard('hello')[0].refusal, reason);
      t.true(stranger.isClosed);
    }
    const garbler = await scriptedPeer(cluster, node, 'control', { nodeId: 9 });
    await garbler.send(Buffer.from([0xff, 0xff, 0xff]));
    t.true(garbler.isClosed);
    t.is(cluster.log.named('broker.fenced').length, 0);
  }));

test('a peer is taken if it shares a protocol version, and a refusal is logged once', (t) =>
  scenario(t, { voters: 1 }, async (cluster) => {
    const network = cluster.network.attach('later', cluster.scheduler.clock()).port('later');
    const greet = (minProtocolVersion, maxProtocolVersion) =>
      new Promise((resolve) => {
        const hello = { nodeId: 9, toNodeId: 1, minProtocolVersion, maxProtocolVersion };
        const message = (bytes) => resolve(wire.Envelope.decode(bytes).hello?.refusal);
        const stream = network.dial(cluster.node(1).endpoints.peer, { message, closed() {} });
        stream.send(wire.Envelope.encode({ hello }).finish());
      });
    for (let attempt = 0; attempt < 3; attempt++) {
      t.regex(await greet(2, 3), /node 9 speaks peer protocol 2 to 3, and node 1 speaks 1/);
    }
    t.is(cluster.log.named('peer.refused').length, 1);
    t.is(await greet(1, 2), '');
  }));

test('a stream that never greets is closed', (t) =>
  scenario(t, { voters: 1 }, async (cluster) => {
    const network = cluster.network.attach('mute', cluster.scheduler.clock()).port('mute');
    const heard = [];
    network.dial(cluster.node(1).endpoints.peer, { closed: () => heard.push('closed') });
    await cluster.sleep(5000);
    t.deepEqual(heard, ['closed']);
  }));
