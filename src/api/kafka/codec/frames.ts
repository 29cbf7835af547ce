/**
 * Whole requests and responses. Encoding gives the pieces of a frame, its size first; decoding
 * takes a frame without its size, as `FrameSplitter` gives it.
 */
import { compileDecoder, compileEncoder, type Encoder } from './compile.ts';
import { MalformedMessage, Reader } from './reader.ts';
import type { Api, Decoded, Draft, Fields } from './schema.ts';
import { totalBytes, Writer } from './writer.ts';

export const FRAME_SIZE_BYTES = 4;

/** How many list elements and tagged fields one request may hold in all. */
export const MAX_REQUEST_ELEMENTS = 100_000;

const API_VERSIONS_KEY = 18;

export interface RequestHeader {
  readonly key: number;
  readonly version: number;
  readonly correlationId: number;
}

function compiledOnFirstUse<Code>(
  message: 'request' | 'response',
  compile: (fields: Fields, version: number, flexible: boolean) => Code,
) {
  const byKeyAndVersion: Code[][] = [];
  return (api: Api, version: number): Code =>
    ((byKeyAndVersion[api.key] ??= [])[version] ??= compile(
      api[message],
      version,
      version >= api.flexibleSince,
    ));
}

const requestDecoder = compiledOnFirstUse('request', compileDecoder);
const requestEncoder = compiledOnFirstUse('request', compileEncoder);
const responseDecoder = compiledOnFirstUse('response', compileDecoder);
const responseEncoder = compiledOnFirstUse('response', compileEncoder);

/** Encoding is synchronous, so one writer serves every frame. */
const writer = new Writer(16 * 1024);

/** A client reads the reply to ApiVersions before it knows what we speak, so that header never changes. */
const hasTaggedResponseHeader = (api: Api, version: number) =>
  version >= api.flexibleSince && api.key !== API_VERSIONS_KEY;

/** Follows the four bytes that were left for the size, and a header. */
function finishFrame(encode: Encoder, draft: unknown): Buffer[] {
  try {
    encode(writer, draft);
  } catch (error) {
    writer.take();
    throw error;
  }
  const pieces = writer.take();
  pieces[0]?.writeInt32BE(totalBytes(pieces) - FRAME_SIZE_BYTES);
  return pieces;
}

export function encodeRequest<Of extends Api>(
  api: Of,
  version: number,
  correlationId: number,
  request: Draft<Of['request']>,
): Buffer[] {
  const encode = requestEncoder(api, version);
  writer.int32(0);
  writer.int16(api.key);
  writer.int16(version);
  writer.int32(correlationId);
  writer.string('keelson', false);
  if (version >= api.flexibleSince) writer.varint(0);
  return finishFrame(encode, request);
}

export function encodeResponse<Of extends Api>(
  api: Of,
  version: number,
  correlationId: number,
  response: Draft<Of['response']>,
): Buffer[] {
  const encode = responseEncoder(api, version);
  writer.int32(0);
  writer.int32(correlationId);
  if (hasTaggedResponseHeader(api, version)) writer.varint(0);
  return finishFrame(encode, response);
}

/** The part of the header that every version shares. */
export function peekRequestHeader(frame: Buffer): RequestHeader {
  const reader = new Reader(frame, 0);
  return { key: reader.int16(), version: reader.int16(), correlationId: reader.int32() };
}

/** The name that the client gives itself, which may be empty. */
export function peekClientId(frame: Buffer): string {
  const reader = new Reader(frame, 0);
  reader.skip(8);
  return reader.string(Math.max(reader.int16(), 0));
}

/** As Kafka does, this ignores bytes after the last field: some clients send them. */
export function decodeRequest<Of extends Api>(
  api: Of,
  version: number,
  frame: Buffer,
): Decoded<Of['request']> {
  const reader = new Reader(frame, MAX_REQUEST_ELEMENTS);
  reader.skip(8);
  const clientIdBytes = reader.int16();
  reader.skip(Math.max(clientIdBytes, 0));
  if (version >= api.flexibleSince) reader.skipTaggedFields();
  return requestDecoder(api, version)(reader) as Decoded<Of['request']>;
}

export function decodeResponse<Of extends Api>(
  api: Of,
  version: number,
  frame: Buffer,
): { correlationId: number; response: Decoded<Of['response']> } {
  const reader = new Reader(frame, Infinity);
  const correlationId = reader.int32();
  if (hasTaggedResponseHeader(api, version)) reader.skipTaggedFields();
  const response = responseDecoder(api, version)(reader) as Decoded<Of['response']>;
  if (reader.remaining > 0) throw new MalformedMessage('Bytes follow the end of the response.');
  return { correlationId, response };
}
