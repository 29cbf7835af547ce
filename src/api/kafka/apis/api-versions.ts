/** ApiVersions. Unlike Kafka, it does not check the name and version that a client gives for itself. */
import type { Api, Draft } from '../codec/schema.ts';
import { kafkaError } from '../error-codes.ts';
import { answering, type Handler } from '../handler.ts';
import { ApiVersions } from '../messages/cluster.ts';
import { Produce } from '../messages/data.ts';

const features = Object.entries({
  // Tools enable their features by this. It is Kafka 4.2's, the first with every version served here.
  'metadata.version': 29,
  // The consumer protocol.
  'group.version': 1,
  // Clients that know the second transaction protocol use it only if they see this.
  'transaction.version': 2,
});

const rangeOf = ({ key, versions }: Api) => ({
  apiKey: key,
  // librdkafka before 2.11.1 compresses only for a broker that claims version 0, as Kafka still does.
  minVersion: key === Produce.key ? 0 : versions[0],
  maxVersion: versions[1],
});

/** The reply to a version that is not served, to be sent as version 0. */
export const refuseApiVersion: Draft<typeof ApiVersions.response> = {
  errorCode: kafkaError.UNSUPPORTED_VERSION,
  apiKeys: [rangeOf(ApiVersions)],
};

export const describeApis = (
  served: readonly Api[],
  metadataOffset: number,
): Draft<typeof ApiVersions.response> => ({
  apiKeys: served.map(rangeOf),
  supportedFeatures: features.map(([name, level]) => ({
    name,
    minVersion: level,
    maxVersion: level,
  })),
  finalizedFeaturesEpoch: metadataOffset,
  finalizedFeatures: features.map(([name, level]) => ({
    name,
    minVersionLevel: level,
    maxVersionLevel: level,
  })),
});

export const apiVersions = (served: () => readonly Api[]): Handler =>
  answering(ApiVersions, (_, { operations }) => describeApis(served(), operations.cluster.offset));
