import { once } from 'node:events';
import { request as send } from 'node:https';
import { text } from 'node:stream/consumers';
import test from 'ava';
import { calls } from '../../../../src/api/http/console/calls.ts';
import { secureNode } from '../../../support/secure-node.ts';

const basic = (user, password) => ({ authorization: `Basic ${btoa(`${user}:${password}`)}` });

async function consoleNode(t) {
  const few = { 'transaction.state.log.num.partitions': 1, 'offsets.topic.num.partitions': 1 };
  const secure = await secureNode(t, few);
  async function raw(path, { body = '', method = 'POST', headers = {} } = {}) {
    const options = {
      method,
      path,
      ca: secure.ca,
      headers: { 'content-type': 'application/json', ...headers },
    };
    const [response] = await once(
      send(`https://${secure.node.http}`, options).end(body),
      'response',
    );
    return { status: response.statusCode, body: await text(response) };
  }
  const post = async (name, request, headers) =>
    JSON.parse((await raw(`/api/${name}`, { body: JSON.stringify(request), headers })).body);
  return { ...secure, raw, post, asAdmin: basic(secure.admin.user, secure.admin.password) };
}

const where = { topic: 'secret', partition: 0 };
const search = { filter: '', page: 0 };

/** A good request for each call, and whether one who has no rights is refused or is shown nothing. */
const samples = {
  node: ['shows nothing', {}],
  cluster: ['refuses', {}],
  health: ['refuses', {}],
  moves: ['refuses', search],
  quorum: ['refuses', {}],
  topics: ['shows nothing', search],
  topic: ['refuses', where],
  partitions: ['refuses', { ...where, onlyTroubled: false, page: 0 }],
  partition: ['refuses', where],
  segments: ['refuses', { ...where, nodeId: 1, page: 0 }],
  settings: ['refuses', where],
  recordSource: ['refuses', where],
  records: [
    'refuses',
    { ...where, ranges: [{ partition: 0 }], isBackward: true, filter: '', isRaw: true },
  ],
  record: ['refuses', { ...where, offset: 0 }],
  fates: ['refuses', { ...where, records: [] }],
  produce: ['refuses', { ...where, value: 'AA==', headers: [] }],
  groups: ['shows nothing', search],
  groupLags: ['shows nothing', { groupIds: ['readers'] }],
  group: ['refuses', { groupId: 'secret', page: 0, memberPage: 0, order: 'lag' }],
  resetOffsets: ['refuses', { ...where, groupId: 'secret', to: 'end', at: 0, validateOnly: false }],
  deleteGroup: ['refuses', { groupId: 'secret' }],
  transactions: ['shows nothing', { ...search, onlyOpen: false, blockagePage: 0 }],
  transaction: ['refuses', { transactionalId: 'secret', page: 0 }],
  abortBlockage: ['refuses', { ...where, producerId: 0, producerEpoch: 0 }],
  abortTransaction: ['refuses', { transactionalId: 'secret' }],
  actor: ['refuses', { kind: 'replica', name: 'secret', partition: 0 }],
  names: ['shows nothing', { kind: 'topic', filter: '' }],
  createTopic: ['refuses', { topic: 'another', settings: {} }],
  configureTopic: ['refuses', { ...where, set: { 'retention.ms': '-1' }, unset: [] }],
  addPartitions: ['refuses', { ...where, partitionCount: 2 }],
  trimPartition: ['refuses', { ...where, offset: 0 }],
  deleteTopic: ['refuses', { ...where, topicId: '' }],
};

test('every call needs a caller, and gives one with no rights nothing', async (t) => {
  t.deepEqual(Object.keys(samples).sort(), Object.keys(calls).sort());
  const { client, admin, post, setPassword, asAdmin } = await consoleNode(t);
  const owner = client(admin);
  await owner.createTopic('secret');
  const producer = await owner.producer('secret', { transactionalId: 'secret' });
  await producer.transaction((transaction) => transaction.send({ value: 'secret' }));
  for (const group of ['secret', 'readers'])
    await owner.seekGroup(group, [{ topic: 'secret', to: 'start' }]);
  await setPassword('guest', 'guest-password');

  for (const [name, [treatment, request]] of Object.entries(samples)) {
    t.is((await post(name, request)).code, 'UNAUTHENTICATED', name);
    const answer = await post(name, request, basic('guest', 'guest-password'));
    if (treatment === 'refuses') t.regex(answer.code ?? '', /AUTHORIZATION_FAILED$/, name);
    else t.notRegex(JSON.stringify(answer.value), /secret|"lag"/, name);
    const allowed = await post(name, request, asAdmin);
    // Only that one finds nothing to do.
    t.is(allowed.ok, name !== 'abortBlockage', `${name}: ${allowed.message}`);
  }
});

test('a session ends at sign-out, and with a change of password', async (t) => {
  const { post, setPassword } = await consoleNode(t);
  await setPassword('ada', 'first-password');
  const open = async () => ({
    'x-keelson-session': (await post('signIn', {}, basic('ada', 'first-password'))).value,
  });
  t.is((await post('signIn', {}, basic('ada', 'wrong'))).code, 'UNAUTHENTICATED');
  const [first, second] = [await open(), await open()];
  t.is((await post('node', {}, first)).value.user, 'ada');
  t.is((await post('signIn', {}, first)).code, 'UNAUTHENTICATED');

  await post('signOut', {}, first);
  t.is((await post('node', {}, first)).code, 'UNAUTHENTICATED');
  t.true((await post('node', {}, second)).ok);
  await setPassword('ada', 'second-password');
  t.is((await post('node', {}, second)).code, 'UNAUTHENTICATED');
});

test('a bad request is refused with its cause, and changes nothing', async (t) => {
  const { post, raw, asAdmin: headers } = await consoleNode(t);
  const create = (fields) => post('createTopic', { topic: 't', settings: {}, ...fields }, headers);
  for (const partitionCount of [1.5, '3', -1, 2 ** 32 + 1, null]) {
    t.regex((await create({ partitionCount })).message, /^partitionCount must be a whole number/);
  }
  t.regex((await create({ settings: { a: 1 } })).message, /settings must be text/);
  t.is((await create({ topic: '<b>' })).code, 'INVALID_TOPIC');
  t.is((await create({ topic: 'x'.repeat(3_000_000) })).code, 'REQUEST_TOO_LARGE');
  t.regex((await post('topics', [], headers)).message, /must be an object/);
  t.regex((await raw('/api/topics', { body: '{', headers })).body, /valid JSON/);

  const body = JSON.stringify({ topic: 't', settings: {} });
  const statusOf = async (path, options?) => (await raw(path, { headers, ...options })).status;
  t.is(
    await statusOf('/api/createTopic', {
      body,
      headers: { ...headers, 'content-type': 'text/plain' },
    }),
    415,
  );
  t.is(
    await statusOf('/api/createTopic', {
      body,
      headers: { ...headers, origin: 'http://127.0.0.1:1' },
    }),
    403,
  );
  t.is(await statusOf('/api/createTopic', { method: 'GET' }), 405);
  t.is(await statusOf('/api/constructor'), 404);
  for (const path of [
    '/../src/cli/main.js',
    '/assets/..%2f..%2fsrc/cli/main.js',
    '/assets/absent.js',
  ]) {
    t.is(await statusOf(path, { method: 'GET' }), 404);
  }
  t.is((await post('topics', search, headers)).value.total, 0);
});
