/** Every operation of every interface, from the lists that serve them, against one real secure node. */
import { once } from 'node:events';
import { request as httpsRequest } from 'node:https';
import { text } from 'node:stream/consumers';
import test from 'ava';
import { decode, encode, methods } from '../../src/api/grpc/contract.ts';
import { calls } from '../../src/api/http/console/calls.ts';
import { routes } from '../../src/api/http/server.ts';
import { servedApis } from '../../src/api/kafka/served-apis.ts';
import { GrpcTransport } from '../../src/client/grpc-transport.ts';
import { resourceTable } from '../../src/model/access-operations.ts';
import { errorTable, unwrap } from '../../src/model/errors.ts';
import { aclOf } from '../support/access-scenario.ts';
import { versionsOf } from '../support/kafka-client.ts';
import { ONE_COORDINATOR } from '../support/kafka-coordinated.ts';
import { kafkaAt, secureNode, signIn } from '../support/secure-node.ts';
import { grpcSamples } from './samples/grpc.ts';
import { httpSamples, PUBLIC_ROUTE } from './samples/http.ts';
import { BEFORE_SIGNING_IN, kafkaSamples } from './samples/kafka.ts';

const PASSWORD = 'password';
const refusals = Object.values(resourceTable).map(({ refusal }) => refusal);
const refusalFor = (right) => resourceTable[right.split(' ')[1]].refusal;

/** Rights that Kafka takes in place of another. */
const alternatives = {
  'Create topic': 'Create cluster',
  'Delete topic': 'Delete cluster',
  'IdempotentWrite cluster': 'Write topic',
  'Alter cluster': 'ClusterAction cluster',
};

/** A user is named for its rights: `none`, `only` some, or all `but` one. */
function aclsOf(user) {
  const [kind, ...rights] = user.split('+');
  const acl = (right) => aclOf(`_ ${right} ${right.endsWith('cluster') ? '*' : 'secret-*'}`);
  const denied = [...rights, ...(alternatives[rights[0]] ? [alternatives[rights[0]]] : [])];
  const texts =
    kind === 'but'
      ? [
          ...Object.keys(resourceTable).map((type) => `All ${type}`),
          ...denied.map((right) => `-${right}`),
        ]
      : rights;
  return texts.map((right) => ({ ...acl(right), principal: `User:${user}` }));
}

const printed = (value) =>
  JSON.stringify(value, (_, each) =>
    each?.type === 'Buffer' ? String(Buffer.from(each.data)) : each,
  );

/** Each of these asks one interface as a user, and gives the error codes and all that it was told. */
function interfacesOf(t, { node, ca, admin }) {
  const tls = { ca };
  const perUser = (open) => {
    const opened = new Map();
    return (user) => opened.get(user) ?? opened.set(user, open(user)).get(user);
  };
  const transportOf = perUser((user) => {
    const password = user && (user === admin.user ? admin.password : PASSWORD);
    const transport = new GrpcTransport({ tls, user, password });
    t.teardown(() => transport.close());
    return transport;
  });
  const kafkaOf = perUser(async (user) => {
    const client = await kafkaAt(t, node.kafka, tls);
    await signIn(client, 'PLAIN', user, PASSWORD);
    return client;
  });

  const grpc = (user, method, request) =>
    new Promise((resolve) => {
      const told = [];
      const call = transportOf(user).call(node.grpc, method, {
        message: (bytes) => told.push(decode(method, 'response', bytes)),
        closed(failure) {
          const parts = told.flatMap((response) => [response, ...(response.results ?? [])]);
          const codes = [failure, ...parts.map(({ error }) => error)].flatMap(
            (one) => one?.code ?? [],
          );
          resolve({ codes, told: [...told, failure] });
        },
      });
      call.send(encode(method, 'request', request));
      call.end();
    });

  async function kafka(user, name, request, version?) {
    const api = servedApis.find((each) => each.name === name);
    const client = await (user ? kafkaOf(user) : kafkaAt(t, node.kafka, tls));
    const told = await client.call(api, request, version).catch((error) => {
      if (!client.isClosed) throw error;
    });
    // Kafka's answer to a client that has not signed in is to close its connection.
    if (!told) return { codes: ['UNAUTHENTICATED'], told: '' };
    const numbers = [...printed(told).matchAll(/"(?:partitionE|e)rrorCode":(-?[1-9]\d*)/g)];
    const nameOf = (number) => refusals.find((code) => errorTable[code].kafka === number) ?? number;
    return { codes: [...new Set(numbers.map(([, number]) => nameOf(Number(number))))], told };
  }

  async function http(user, name, request) {
    const headers = { 'content-type': 'application/json' };
    const options = {
      ca,
      headers,
      auth: user && `${user}:${PASSWORD}`,
      method: request ? 'POST' : 'GET',
    };
    const sent = httpsRequest(`https://${node.http}${request ? '/api/' : ''}${name}`, options);
    const [response] = await once(sent.end(JSON.stringify(request)), 'response');
    const told = await text(response);
    const byStatus = { 401: 'UNAUTHENTICATED', 403: 'CLUSTER_AUTHORIZATION_FAILED' };
    const code = request ? JSON.parse(told).code : byStatus[response.statusCode];
    return { codes: code ? [code] : [], told };
  }
  return { grpc, kafka, http };
}

/** Topics, groups, an open transaction, a user, an ACL and a quota, all of them named `secret-…`. */
async function furnish({ client, admin }, grpc) {
  const [topic, doomed, group] = ['secret-topic', 'secret-doomed', 'secret-group'];
  const [transactionalId, user] = ['secret-id', 'secret-user'];
  const root = client(admin);
  const ask = async (method, request) => (await grpc(admin.user, method, request)).told[0];
  const [{ id: topicId }] = await Promise.all([
    root.createTopic(topic),
    root.createTopic(doomed),
    root.access.setPassword(user, PASSWORD),
    root.access.createAcls([aclOf(`${user} Read topic ${topic}`)]),
    root.access.setQuota({ user }, { max_connections: 1 }),
  ]);
  await root.append(topic, 0, [{ value: 'secret-value' }]);
  await root.commitOffsets('secret-idle', [{ topic, partition: 0, offset: 1 }]);
  const { cursor } = await ask('Poll', { subscription: { group, topics: [topic] } });
  const { producer } = await ask('OpenTransactionalProducer', { transactionalId });
  const begun = await ask('BeginTransaction', { producer, sequence: 0, topics: [topic] });
  const { transaction, producerId, producerEpoch } = begun;
  await ask('Produce', { topic, transaction, sequence: 0, records: [{}] });
  const claim = { transactionalId, producer, transaction, producerId, producerEpoch };
  return { topic, topicId, doomed, group, user, cursor, ...claim };
}

/** Where every log ends. Nothing changes in a cluster without a write to one of them. */
async function stateOf({ operations }) {
  const { replicas } = unwrap(await operations.describeReplicas(1, undefined, 10_000));
  return [operations.cluster.offset, ...replicas.map(({ endOffset }) => endOffset)];
}

test('every operation has a sample', (t) => {
  const sorted = (samples) => Object.keys(samples({})).sort();
  t.deepEqual(sorted(grpcSamples), Object.keys(methods).sort());
  t.deepEqual(sorted(kafkaSamples), servedApis.map(({ name }) => name).sort());
  t.deepEqual(sorted(httpSamples), ['/metrics', ...Object.keys(calls)].sort());
  t.deepEqual(
    routes.map(([path]) => path),
    [/^\/metrics$/, /^\/api\//, PUBLIC_ROUTE],
  );
});

test('each operation refuses whoever lacks credentials or a right that it needs', async (t) => {
  t.timeout(120_000);
  const quick = { 'broker.heartbeat.interval.ms': 50, 'group.initial.rebalance.delay.ms': 0 };
  const secure = await secureNode(t, { ...ONE_COORDINATOR, ...quick });
  const interfaces = interfacesOf(t, secure);
  const things = await furnish(secure, interfaces.grpc);
  const all = Object.entries({ grpc: grpcSamples, kafka: kafkaSamples, http: httpSamples })
    .flatMap(([through, samples]) =>
      Object.entries(samples(things)).map(([name, [needs, request, options]]) => {
        const ask = (user, version?) => interfaces[through](user, name, request, version);
        const api = through === 'kafka' && servedApis.find((each) => each.name === name);
        const versions = api ? versionsOf(api) : [undefined];
        return {
          label: `${through} ${name}`,
          name,
          needs,
          request,
          versions,
          ask,
          silentBefore: options?.silentBefore,
        };
      }),
    )
    .filter(({ name }) => !BEFORE_SIGNING_IN.includes(name));

  const only = (needs) => ['only', ...needs].join('+');
  const users = new Set(
    all.flatMap(({ needs }) => ['none', only(needs), ...needs.map((right) => `but+${right}`)]),
  );
  await Promise.all(Array.from(users, (user) => secure.setPassword(user, PASSWORD)));
  unwrap(await secure.operations.access.createAcls([...users].flatMap(aclsOf), 10_000));
  const before = await stateOf(secure);

  for (const { label, needs, request, versions, ask, silentBefore = 0 } of all) {
    t.deepEqual((await ask(undefined)).codes, ['UNAUTHENTICATED'], `${label} with no credentials`);
    for (const version of versions) {
      const { codes, told } = await ask('none', version);
      const expected = version < silentBefore ? [] : needs.slice(0, 1).map(refusalFor);
      t.deepEqual(codes, expected, `${label} ${version ?? ''} with no rights`);
      const names = (value) => String(printed(value)).match(/secret-\w+/g) ?? [];
      // A handle spells what it names in base64, so a refusal may say that back.
      const given =
        request?.cursor || request?.producer || request?.transaction
          ? ['secret-id', 'secret-group']
          : [];
      const news = names(told).filter((name) => ![...names(request), ...given].includes(name));
      t.deepEqual(news, [], `${label} tells nothing`);
    }
    t.deepEqual(await stateOf(secure), before, `${label} changes nothing`);
  }

  for (const { label, needs, ask } of all) {
    for (const right of needs) {
      t.deepEqual(
        (await ask(`but+${right}`)).codes,
        [refusalFor(right)],
        `${label} needs ${right}`,
      );
    }
  }
  for (const { label, needs, ask } of all) {
    const { codes } = await ask(only(needs));
    const refused = codes.filter((code) => code === 'UNAUTHENTICATED' || refusals.includes(code));
    t.deepEqual(refused, [], `${label} needs nothing more`);
  }
});
