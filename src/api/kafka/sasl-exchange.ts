/** What a client may say on a SASL listener before it has proved a password. */
import type { Doorman } from '../../authentication/doorman.ts';
import type { Caller } from '../../model/access.ts';
import { errorTable, KeelsonError, unwrap } from '../../model/errors.ts';
import { quote } from '../../model/ids.ts';
import type { SaslMechanism } from '../../model/listener-settings.ts';
import type { Visitor } from '../../platform/sockets/visitor.ts';
import { describeApis, refuseApiVersion } from './apis/api-versions.ts';
import {
  decodeRequest,
  encodeResponse,
  FRAME_SIZE_BYTES,
  peekRequestHeader,
  type RequestHeader,
} from './codec/frames.ts';
import type { Api, Draft } from './codec/schema.ts';
import { kafkaError } from './error-codes.ts';
import { ApiVersions } from './messages/cluster.ts';
import { SaslAuthenticate, SaslHandshake } from './messages/sasl.ts';
import { servedApis } from './served-apis.ts';

const MAX_FRAME_BYTES = 16 * 1024;

/** A client asks again if its first version was too new. */
const MAX_VERSION_REQUESTS = 3;

const INPUT_EVENTS = ['readable', 'end', 'close'];

const refusal = (message: string) => new KeelsonError('UNAUTHENTICATED', message);

const isOf = ({ key, versions }: Api, header: RequestHeader) =>
  header.key === key && header.version >= versions[0] && header.version <= versions[1];

export class SaslExchange {
  readonly #visitor: Visitor;
  readonly #doorman: Doorman;
  readonly #metadataOffset: number;
  /** Of the request that is being answered. */
  #header!: RequestHeader;
  /** After version 0 of the handshake, tokens travel with a size and nothing else. */
  #isBare = false;
  #onInput: (() => void) | undefined;

  constructor(visitor: Visitor, doorman: Doorman, metadataOffset: number) {
    this.#visitor = visitor;
    this.#doorman = doorman;
    this.#metadataOffset = metadataOffset;
  }

  /** Undefined if the password was refused. It rejects if anything else is why the connection must close. */
  async run(): Promise<Caller | undefined> {
    const { socket } = this.#visitor;
    const wake = () => this.#onInput?.();
    for (const event of INPUT_EVENTS) socket.on(event, wake);
    try {
      return await this.#converse();
    } finally {
      for (const event of INPUT_EVENTS) socket.off(event, wake);
    }
  }

  async #converse(): Promise<Caller | undefined> {
    const mechanism = await this.#agreeOnMechanism();
    const challenge = (message: string) => {
      this.#sendToken(message);
      return this.#nextToken();
    };
    const first = await this.#nextToken();
    const result = await this.#doorman.converse(this.#visitor, mechanism, first, challenge);
    // Clients give up for good on this error, so any other failure only closes the connection.
    if (!result.ok && result.code === 'UNAUTHENTICATED') {
      const errorCode = errorTable.UNAUTHENTICATED.kafka;
      const errorMessage = `Authentication failed: ${result.message}`;
      if (!this.#isBare)
        this.#respond(SaslAuthenticate, { errorCode, errorMessage, authBytes: Buffer.alloc(0) });
      return undefined;
    }
    const { caller, last } = unwrap(result);
    this.#sendToken(last);
    return caller;
  }

  async #agreeOnMechanism(): Promise<SaslMechanism> {
    let frame = await this.#nextRequest();
    for (let count = 0; this.#header.key === ApiVersions.key; frame = await this.#nextRequest()) {
      if (++count > MAX_VERSION_REQUESTS) throw refusal('It keeps asking for versions.');
      if (isOf(ApiVersions, this.#header)) {
        this.#respond(ApiVersions, describeApis(servedApis, this.#metadataOffset));
      } else this.#respond(ApiVersions, refuseApiVersion, 0);
    }
    if (!isOf(SaslHandshake, this.#header)) {
      throw refusal('This listener needs SASL, and the client did not start it.');
    }
    this.#isBare = this.#header.version === 0;
    const asked = decodeRequest(SaslHandshake, this.#header.version, frame).mechanism;
    const { mechanisms } = this.#doorman;
    const mechanism = mechanisms.find((each) => each === asked);
    const errorCode = mechanism ? kafkaError.NONE : kafkaError.UNSUPPORTED_SASL_MECHANISM;
    this.#respond(SaslHandshake, { errorCode, mechanisms });
    if (mechanism) return mechanism;
    throw refusal(`It asked for ${quote(asked)}, and this listener has ${mechanisms.join(', ')}.`);
  }

  async #nextToken(): Promise<string> {
    if (this.#isBare) return String(await this.#nextFrame());
    const frame = await this.#nextRequest();
    if (!isOf(SaslAuthenticate, this.#header)) throw refusal('It broke off its SASL exchange.');
    return String(decodeRequest(SaslAuthenticate, this.#header.version, frame).authBytes);
  }

  #sendToken(message: string): void {
    const authBytes = Buffer.from(message);
    if (!this.#isBare) return this.#respond(SaslAuthenticate, { authBytes, sessionLifetimeMs: 0 });
    const size = Buffer.alloc(FRAME_SIZE_BYTES);
    size.writeUInt32BE(authBytes.length);
    this.#visitor.socket.write(Buffer.concat([size, authBytes]));
  }

  #respond<Of extends Api>(
    api: Of,
    response: Draft<Of['response']>,
    version = this.#header.version,
  ) {
    const pieces = encodeResponse(api, version, this.#header.correlationId, response);
    this.#visitor.socket.write(Buffer.concat(pieces));
  }

  async #nextRequest(): Promise<Buffer> {
    const frame = await this.#nextFrame();
    this.#header = peekRequestHeader(frame);
    return frame;
  }

  async #nextFrame(): Promise<Buffer> {
    const size = (await this.#read(FRAME_SIZE_BYTES)).readUInt32BE();
    if (size > 0 && size <= MAX_FRAME_BYTES) return this.#read(size);
    throw refusal(`It sent a frame of ${size} bytes before it authenticated.`);
  }

  /** Takes no more than it needs, so that what follows the exchange stays in the socket. */
  async #read(length: number): Promise<Buffer> {
    const { socket } = this.#visitor;
    for (;;) {
      const bytes = socket.read(length) as Buffer | null;
      if (bytes?.length === length) return bytes;
      if (bytes || !socket.readable) throw new Error('The client has left.');
      await new Promise<void>((resolve) => (this.#onInput = resolve));
    }
  }
}
