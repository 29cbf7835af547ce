/** Real nodes with certificates, and raw ways to reach them. */
import { createHash, createHmac, pbkdf2Sync } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { get } from 'node:https';
import { connect as connectPlain } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { connect } from 'node:tls';
import { SaslAuthenticate, SaslHandshake } from '../../src/api/kafka/messages/sasl.ts';
import { Client } from '../../src/client/index.ts';
import { unwrap } from '../../src/model/errors.ts';
import { parseNodeSettings } from '../../src/model/settings.ts';
import { issue } from '../../src/platform/tls/authority.ts';
import { splitAddress } from '../../src/platform/tls/dial.ts';
import { SecurityFolder } from '../../src/server/security-folder.ts';
import { launchNode, settingTexts } from '../../src/server/start-node.ts';
import { until } from './command-line.ts';
import { KafkaClient } from './kafka-client.ts';
import { scratchFolder } from './scratch-folder.ts';

const NODE_SUBJECT = [{ O: ['Keelson'] }, { CN: ['node'] }];

export const onFreePorts = (...kafkaNames) =>
  ['GRPC', 'PEER', 'HTTP', ...kafkaNames].map((name) => `${name}://127.0.0.1:0`).join();

/** `forge` gives any certificate from its authority: a node's, unless the request says otherwise. */
export async function newAuthority(t) {
  const folder = new SecurityFolder(scratchFolder(t));
  const settings = await folder.addNode();
  const admin = await folder.admin();
  const signer = { cert: admin.tls.ca, key: readFileSync(join(folder.path, 'ca.key'), 'utf8') };
  const forge = async (request = {}) => {
    const usual = { subject: NODE_SUBJECT, hosts: ['127.0.0.1'], days: 30 };
    const { cert, key } = await issue(signer, { ...usual, ...request });
    return key + cert;
  };
  const save = (name, content) => {
    writeFileSync(join(folder.path, name), content);
    return join(folder.path, name);
  };
  return { folder, settings, admin, ca: admin.tls.ca, forge, save };
}

export function recordingLogger() {
  const lines = [];
  const log = (event, fields) => lines.push(`${event} ${JSON.stringify(fields)}`);
  const hears = (pattern) => until(() => lines.some((line) => pattern.test(line)));
  return { lines, hears, debug: log, info: log, warn: log, error: log };
}

export async function launch(t, given) {
  const log = recordingLogger();
  const texts = { 'log.dirs': scratchFolder(t), listeners: onFreePorts('KAFKA'), ...given };
  const { node, operations } = await launchNode(
    unwrap(parseNodeSettings(settingTexts(texts))),
    log,
  );
  t.teardown(() => node.stop());
  const client = (options) => {
    const made = new Client({ bootstrap: node.grpc, ...options });
    t.teardown(() => made.close());
    return made;
  };
  return { node, operations, log, client };
}

export async function secureNode(t, settings = {}) {
  const authority = await newAuthority(t);
  const quick = { 'connection.failed.authentication.delay.ms': 10 };
  const launched = await launch(t, { ...authority.settings, ...quick, ...settings });
  await launched.node.ready;
  const setPassword = async (user, password) =>
    unwrap(await launched.operations.access.setPassword(user, password, 10_000));
  return { ...authority, ...launched, setPassword };
}

/** `closed` resolves however it ends. */
export async function dial(t, address, tls, localAddress) {
  const options = { ...splitAddress(address), localAddress };
  const socket = tls ? connect({ ...options, ...tls }) : connectPlain(options);
  t.teardown(() => socket.destroy());
  const closed = new Promise((resolve) => socket.on('error', () => {}).once('close', resolve));
  await once(socket, tls ? 'secureConnect' : 'connect');
  return { socket: socket.resume(), closed };
}

export async function kafkaAt(t, address, tls, localAddress) {
  const { socket, closed } = await dial(t, address, tls, localAddress);
  const client = new KafkaClient(socket);
  socket.on('data', (chunk) => client.received(chunk));
  void closed.then(() => client.disconnected());
  return client;
}

/** A client's side of SASL. It gives the last reply, and the salt that it was told. */
export async function signIn(client, mechanism, user, password, version = 2) {
  await client.call(SaslHandshake, { mechanism });
  const say = (message) =>
    client.call(SaslAuthenticate, { authBytes: Buffer.from(message) }, version);
  if (mechanism === 'PLAIN') return say(`\0${user}\0${password}`);
  const hash = `sha${mechanism.slice(-3)}`;
  const first = `n=${user.replaceAll('=', '=3D').replaceAll(',', '=2C')},r=nonce`;
  const challenge = String((await say(`n,,${first}`)).authBytes);
  const [nonce, salt, rounds] = challenge.split(',').map((part) => part.slice(2));
  const keyBytes = mechanism.slice(-3) / 8;
  const salted = pbkdf2Sync(password, Buffer.from(salt, 'base64'), Number(rounds), keyBytes, hash);
  const mac = (key, message) => createHmac(hash, key).update(message).digest();
  const key = mac(salted, 'Client Key');
  const transcript = `${first},${challenge},c=biws,r=${nonce}`;
  const proof = mac(createHash(hash).update(key).digest(), transcript).map(
    (byte, at) => byte ^ key[at],
  );
  const reply = await say(`c=biws,r=${nonce},p=${proof.toString('base64')}`);
  const expected = `v=${mac(mac(salted, 'Server Key'), transcript).toString('base64')}`;
  return { ...reply, salt, rounds, isServerProved: String(reply.authBytes) === expected };
}

export async function httpsGet(address, path, options) {
  const [response] = await once(
    get(`https://${address}${path}`, { agent: false, ...options }),
    'response',
  );
  return { status: response.statusCode, headers: response.headers, body: await text(response) };
}
