/** ListConfigResources. Unlike Kafka, it lists no loggers, since they have no settings. */
import { reachableBrokers, REFRESH_TIMEOUT_MS } from '../cluster-descriptions.ts';
import { errorFields, kafkaError } from '../error-codes.ts';
import { answering } from '../handler.ts';
import { ListConfigResources } from '../messages/configs.ts';
import { untilRightsAreKnown } from '../rights.ts';
import { resourceTypes } from '../setting-descriptions.ts';

export const listConfigResources = answering(
  ListConfigResources,
  async (request, { operations }, version) => {
    await untilRightsAreKnown(operations);
    const refusal = operations.access.check('DescribeConfigs', 'cluster');
    if (refusal) return { ...errorFields(refusal), configResources: [] };
    // Version 0 knows only of client metrics.
    const known: number[] =
      version === 0 ? [resourceTypes.CLIENT_METRICS] : Object.values(resourceTypes);
    const wanted = request.resourceTypes.length > 0 ? request.resourceTypes : known;
    if (wanted.some((type) => !known.includes(type))) {
      return { errorCode: kafkaError.UNSUPPORTED_VERSION, configResources: [] };
    }
    await operations.refreshCluster(REFRESH_TIMEOUT_MS);
    const { cluster } = operations;
    const list = (resourceType: number, names: Iterable<string>) =>
      wanted.includes(resourceType)
        ? [...names].map((resourceName) => ({ resourceName, resourceType }))
        : [];
    const brokerNames = reachableBrokers(cluster).map(({ id }) => String(id));
    return {
      configResources: [
        ...list(resourceTypes.BROKER, brokerNames),
        ...list(resourceTypes.TOPIC, cluster.topicsByName.keys()),
      ],
    };
  },
);
