/**
 * SaslHandshake and SaslAuthenticate where they have no place: on a listener that takes no
 * passwords, or a second time. No session is given a lifetime, so no client needs to renew one.
 */
import { kafkaError } from '../error-codes.ts';
import { answering } from '../handler.ts';
import { SaslAuthenticate, SaslHandshake } from '../messages/sasl.ts';

const errorCode = kafkaError.ILLEGAL_SASL_STATE;

export const saslHandshake = answering(SaslHandshake, () => ({ errorCode, mechanisms: [] }));

export const saslAuthenticate = answering(SaslAuthenticate, () => ({
  errorCode,
  authBytes: Buffer.alloc(0),
  errorMessage: 'This connection has already authenticated, or its listener does not use SASL.',
}));
