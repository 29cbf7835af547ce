import { createPrivateKey, X509Certificate } from 'node:crypto';
import test from 'ava';
import { unwrap } from '../../../src/model/errors.ts';
import { parseNodeSettings } from '../../../src/model/settings.ts';
import { silentLogger } from '../../../src/platform/silent-logger.ts';
import { loadKeyMaterial } from '../../../src/platform/tls/key-material.ts';
import { newAuthority } from '../../support/secure-node.ts';

async function load(texts) {
  const material = await loadKeyMaterial(unwrap(parseNodeSettings(texts)), silentLogger);
  material.close();
  return material.current;
}

async function prepare(t) {
  const authority = await newAuthority(t);
  const pem = await authority.forge();
  const cert = String(new X509Certificate(pem));
  const locked = (type) =>
    createPrivateKey(pem).export({
      type,
      format: 'pem',
      cipher: 'aes-256-cbc',
      passphrase: 'hunter2',
    });
  const stored = (content, more) =>
    load({ 'ssl.keystore.location': authority.save('store', content), ...more });
  return { ...authority, pem, cert, locked, stored };
}

test('PEM is read however it was saved', async (t) => {
  const { pem, cert, ca, locked, stored } = await prepare(t);
  const key = createPrivateKey(pem).export({ type: 'pkcs8', format: 'pem' }).toString();
  const password = { 'ssl.key.password': 'hunter2' };
  for (const loading of [
    () => stored(`\ufeffBag Attributes\n${pem}`.replaceAll('\n', '\r\n')),
    () => stored(Buffer.from(`\ufeff${pem}`, 'utf16le')),
    () => stored(ca + cert + key),
    () => stored(locked('pkcs8') + cert, password),
    () => stored(locked('sec1') + cert, password),
    () =>
      load({
        'ssl.keystore.key': key.replaceAll('\n', ' '),
        'ssl.keystore.certificate.chain': cert.replaceAll('\n', '\\n'),
      }),
  ]) {
    const { options } = await loading();
    t.is(options.key, key);
    t.true(options.cert.startsWith(cert));
  }
});

test('a store that cannot be used is refused with its cause, and none of its content', async (t) => {
  const { pem, cert, locked, stored, forge } = await prepare(t);
  const otherKey = (await forge()).split('-----BEGIN CERT')[0];
  for (const [content, message, more] of [
    [Buffer.from('feedfeed00000002', 'hex'), /JKS.*keytool -importkeystore/],
    [Buffer.from('30820a0102010330', 'hex'), /PKCS #12.*openssl pkcs12/],
    [new X509Certificate(pem).raw, /DER.*openssl x509/],
    ['', /no PEM certificate/],
    [cert, /no PEM private key/],
    [otherKey + cert, /not the certificate’s/],
    [locked('pkcs8') + cert, /no password was given/],
    [locked('pkcs8') + cert, /password is wrong/, { 'ssl.key.password': 'hunter3' }],
    [await forge({ days: -1 }), /expired at/],
    [pem, /does not exist/, { 'ssl.truststore.location': 'absent.pem' }],
    [pem, /must name a file/, { 'ssl.key.location': otherKey }],
    [pem, /TLSv1.2 or TLSv1.3/, { 'ssl.enabled.protocols': 'TLSv1.1' }],
    [pem, /not a suite/, { 'ssl.cipher.suites': 'TLS_MADE_UP' }],
  ]) {
    const error = await t.throwsAsync(stored(content, more), { code: 'INVALID_CONFIG', message });
    t.notRegex(error.message, /hunter|-----/);
  }
});

test('versions and cipher suites go by Java’s names', async (t) => {
  const { pem, stored } = await prepare(t);
  const { options } = await stored(pem, {
    'ssl.enabled.protocols': 'TLSv1.2,TLSv1.1,TLSv1',
    'ssl.cipher.suites':
      'TLS_AES_256_GCM_SHA384,TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256',
  });
  t.like(options, {
    minVersion: 'TLSv1.2',
    maxVersion: 'TLSv1.2',
    ciphers: 'TLS_AES_256_GCM_SHA384:ECDHE-RSA-AES128-GCM-SHA256:ECDHE-ECDSA-CHACHA20-POLY1305',
  });
});
