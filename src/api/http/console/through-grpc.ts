import { KeelsonError } from '../../../model/errors.ts';
import {
  decode,
  encode,
  type Received,
  type Sent,
  type UnaryMethodName,
} from '../../grpc/contract.ts';
import { GrpcService } from '../../grpc/service.ts';
import type { CallContext } from './call.ts';

const CHANGE_TIMEOUT_MS = 15_000;

/** Makes a call of the gRPC API in this process, so that its rules and limits exist once. */
export function throughGrpc<Name extends UnaryMethodName>(
  name: Name,
  request: Sent<Name, 'request'>,
  { operations, clock, logger }: CallContext,
  timeoutMs = CHANGE_TIMEOUT_MS,
): Promise<Received<Name, 'response'>> {
  return new Promise((resolve, reject) => {
    const served = new GrpcService({ operationsFor: () => operations }, clock, logger).accept(
      name,
      {
        timeoutMs,
        send(response) {
          resolve(decode(name, 'response', response));
          return true;
        },
        end: (failure) => failure && reject(KeelsonError.from(failure)),
        pause() {},
        resume() {},
      },
    );
    served.message(encode(name, 'request', request));
  });
}
