/** Every API that is served. ApiVersions advertises this list and nothing else. */
import { alterConfigs } from './apis/alter-configs.ts';
import { apiVersions } from './apis/api-versions.ts';
import { createPartitions } from './apis/create-partitions.ts';
import { createTopics } from './apis/create-topics.ts';
import { deleteTopics } from './apis/delete-topics.ts';
import { describeCluster } from './apis/describe-cluster.ts';
import { describeConfigs } from './apis/describe-configs.ts';
import { describeQuorum } from './apis/describe-quorum.ts';
import { describeTopicPartitions } from './apis/describe-topic-partitions.ts';
import { fetch } from './apis/fetch.ts';
import { incrementalAlterConfigs } from './apis/incremental-alter-configs.ts';
import { initProducerId } from './apis/init-producer-id.ts';
import { listConfigResources } from './apis/list-config-resources.ts';
import { listOffsets } from './apis/list-offsets.ts';
import { metadata } from './apis/metadata.ts';
import { offsetForLeaderEpoch } from './apis/offset-for-leader-epoch.ts';
import { produce } from './apis/produce.ts';
import type { Api } from './codec/schema.ts';
import type { Handler } from './handler.ts';

const handlers: readonly Handler[] = [
  produce,
  fetch,
  listOffsets,
  metadata,
  apiVersions(() => servedApis),
  createTopics,
  deleteTopics,
  initProducerId,
  offsetForLeaderEpoch,
  describeConfigs,
  alterConfigs,
  createPartitions,
  incrementalAlterConfigs,
  describeQuorum,
  describeCluster,
  listConfigResources,
  describeTopicPartitions,
];

export const servedApis: readonly Api[] = handlers.map(({ api }) => api);

export const handlerByKey = new Map(handlers.map((handler) => [handler.api.key, handler]));
