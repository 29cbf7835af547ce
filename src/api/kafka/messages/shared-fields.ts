import { int16, int32, string, struct, structs } from '../codec/schema.ts';

export const errorCode = int16.or(0);
export const errorMessage = string.nullable();
export const throttleTimeMs = int32.or(0);
export const leaderEpoch = int32.or(-1);

/** A bit per permitted operation, or the lowest int32 if the client did not ask. */
export const authorizedOperations = int32.or(-(2 ** 31));

export const partitionErrors = structs({ partitionIndex: int32, errorCode });

export const currentLeader = struct({ leaderId: int32.or(-1), leaderEpoch });

export const nodeEndpoints = structs({
  nodeId: int32,
  host: string,
  port: int32,
  rack: string.nullable(),
});
