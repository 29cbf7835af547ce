import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client } from '../../client/index.ts';
import { KeelsonError } from '../../model/errors.ts';
import type { ClusterOptions, TopicOptions } from '../start-cluster.ts';
import { settingTexts } from '../start-node.ts';
import { ProcessCluster, type FaultyCluster } from './process-cluster.ts';

export async function startFaultyCluster(options: ClusterOptions): Promise<FaultyCluster> {
  const { nodes = 1, topics = [], logger } = options;
  if (logger) {
    const message =
      'With faults, a node is a process that logs to its dataDir, and takes no logger.';
    throw new KeelsonError('INVALID_REQUEST', message);
  }
  const dir = await mkdtemp(join(tmpdir(), 'keelson-'));
  const cluster = new ProcessCluster(dir, () => rm(dir, { recursive: true, force: true }));
  try {
    await cluster.found(nodes, settingTexts(options.settings));
    const client = new Client({ bootstrap: cluster.grpc });
    await createTopics(client, topics).finally(() => client.close());
  } catch (error) {
    await cluster.release();
    throw error;
  }
  return cluster;
}

async function createTopics(client: Client, topics: readonly (string | TopicOptions)[]) {
  for (const topic of topics) {
    const { name, settings, ...shape }: TopicOptions =
      typeof topic === 'string' ? { name: topic } : topic;
    await client.createTopic(name, { ...shape, settings: settingTexts(settings) });
  }
}
