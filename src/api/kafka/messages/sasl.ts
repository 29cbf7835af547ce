/** The messages through which a client proves a password. */
import { bytes, defineApi, int64, listOf, string } from '../codec/schema.ts';
import { errorCode, errorMessage } from './shared-fields.ts';

export const SaslHandshake = defineApi({
  name: 'SaslHandshake',
  key: 17,
  versions: [0, 1],
  flexibleSince: Infinity,
  request: { mechanism: string },
  response: { errorCode, mechanisms: listOf(string) },
});

export const SaslAuthenticate = defineApi({
  name: 'SaslAuthenticate',
  key: 36,
  versions: [0, 2],
  flexibleSince: 2,
  request: { authBytes: bytes },
  response: { errorCode, errorMessage, authBytes: bytes, sessionLifetimeMs: int64.since(1) },
});
