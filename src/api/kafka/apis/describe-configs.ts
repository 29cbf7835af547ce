/**
 * DescribeConfigs. Unlike Kafka:
 * - It lists Keelson's settings, and has none for loggers, groups or client metrics.
 * - A broker's settings are read-only, but for its throttles. One at its default shows as the default.
 */
import { replicaCountOf } from '../../../model/cluster.ts';
import { failure, success, type Result } from '../../../model/errors.ts';
import { checkTopicName, quote } from '../../../model/ids.ts';
import type { Operations } from '../../../model/operations.ts';
import { REFRESH_TIMEOUT_MS } from '../cluster-descriptions.ts';
import { errorFields } from '../error-codes.ts';
import { answering } from '../handler.ts';
import { DescribeConfigs } from '../messages/configs.ts';
import { describeThrottles } from '../move-throttles.ts';
import { distinct } from '../repeats.ts';
import { checkResource } from '../rights.ts';
import {
  describeNodeSettings,
  describeTopicSettings,
  resourceTypes,
  type SettingDescription,
} from '../setting-descriptions.ts';

export const describeConfigs = answering(DescribeConfigs, async (request, { operations, pace }) => {
  const asksForTopics = request.resources.some(
    ({ resourceType }) => resourceType === resourceTypes.TOPIC,
  );
  if (asksForTopics) await operations.refreshCluster(REFRESH_TIMEOUT_MS);
  // A few bytes ask for kilobytes, so a repeated question is answered once.
  const resources = distinct(request.resources, (resource) => JSON.stringify(resource));
  const results = resources.map(async ({ resourceType, resourceName, configurationKeys }) => {
    await pace();
    const result = describeResource(operations, resourceType, resourceName);
    const keys = new Set(configurationKeys);
    const configs = (result.ok ? result.value : [])
      .filter(({ name }) => keys.size === 0 || keys.has(name))
      .map((setting) => ({
        ...setting,
        synonyms: request.includeSynonyms ? setting.synonyms : [],
        documentation: request.includeDocumentation ? setting.documentation : null,
      }));
    return { ...errorFields(result), resourceType, resourceName, configs };
  });
  return { results: await Promise.all(results) };
});

function describeResource(
  { access, cluster, settings }: Operations,
  type: number,
  name: string,
): Result<SettingDescription[]> {
  const refusal = checkResource(access, 'DescribeConfigs', type, name);
  if (refusal) return refusal;
  switch (type) {
    case resourceTypes.TOPIC: {
      const topic = access.findTopic('DescribeConfigs', name);
      if (topic && 'ok' in topic) return topic;
      if (!topic)
        return (
          checkTopicName(name) ?? failure('UNKNOWN_TOPIC', `There is no topic ${quote(name)}.`)
        );
      return success(
        describeTopicSettings(settings, topic.settings, replicaCountOf(topic.partitions[0]!)),
      );
    }
    case resourceTypes.BROKER:
      // No name asks for the defaults that were set on the live cluster, and none can be.
      if (name === '') return success([]);
      if (name === String(settings['node.id'])) {
        const throttles = describeThrottles(cluster.brokers.get(settings['node.id']));
        return success([...describeNodeSettings(settings), ...throttles]);
      }
      return failure(
        'INVALID_REQUEST',
        `This is broker ${settings['node.id']}, not ${quote(name)}.`,
      );
    case resourceTypes.BROKER_LOGGER:
    case resourceTypes.CLIENT_METRICS:
    case resourceTypes.GROUP:
      return success([]);
    default:
      return failure('INVALID_REQUEST', `There is no resource type ${type}.`);
  }
}
