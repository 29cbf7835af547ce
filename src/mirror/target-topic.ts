/** Makes a topic on the target that is like one on the source, and keeps it so. */
import type { Client, TopicDescription } from '../client/index.ts';
import { KeelsonError } from '../model/errors.ts';

const MIRROR_SOURCE = 'mirror.source';

export interface Target {
  readonly client: Client;
  readonly name: string;
  readonly replicas: number | undefined;
  /** Whether the topic with this id may be made the mirror, if it is empty. */
  readonly mayAdopt: (topicId: string) => boolean;
  readonly signal: AbortSignal;
}

const settingOf = ({ settings }: TopicDescription, name: string) =>
  settings.find((setting) => setting.name === name);

/** A caller without the right is shown only a few settings, and would copy the topic without the rest. */
function originOf(topic: TopicDescription, side: 'source' | 'target'): string[] {
  const setting = settingOf(topic, MIRROR_SOURCE);
  if (setting) return setting.value.split(',');
  const message = `The mirror has no right to DescribeConfigs on the ${side}’s topic ${topic.name}.`;
  throw new KeelsonError('TOPIC_AUTHORIZATION_FAILED', message);
}

/** The clusters that its records have been through, the latest first. */
export const clustersBehind = (source: TopicDescription): string[] =>
  originOf(source, 'source').slice(1);

export async function matchTopic(
  source: TopicDescription,
  sourceClusterId: string,
  target: Target,
): Promise<TopicDescription> {
  const { client, name } = target;
  // Without that right a description has only a few settings, and the copy would get other limits.
  if (!settingOf(source, MIRROR_SOURCE)) {
    const message = `The mirror needs DescribeConfigs on the source’s topic ${source.name}.`;
    throw new KeelsonError('TOPIC_AUTHORIZATION_FAILED', message);
  }
  const origin = [source.id, sourceClusterId, ...clustersBehind(source)].join();
  const found = await findOrCreate(source, origin, target);
  const [mirroredId] = originOf(found, 'target');
  if (!mirroredId) await adopt(found, source, origin, target);
  else if (mirroredId !== source.id) {
    throw refusal(name, 'mirrors another topic, or an earlier one of the same name');
  }

  // Defaults differ between clusters, so it is the values in force that are kept the same.
  const changed = copiedSettings(source).filter(({ name: key, value, isDefault }) =>
    key === 'min.insync.replicas' && isDefault ? false : settingOf(found, key)?.value !== value,
  );
  if (changed.length > 0) await client.configureTopic(name, { set: textsOf(changed) });
  const count = source.partitions.length;
  if (found.partitions.length < count) await client.addPartitions(name, count);
  return found;
}

export const releaseTopic = (client: Client, name: string): Promise<void> =>
  client.configureTopic(name, { unset: [MIRROR_SOURCE] });

const copiedSettings = ({ settings }: TopicDescription) =>
  settings.filter(({ name }) => name !== MIRROR_SOURCE);

const textsOf = (settings: TopicDescription['settings']) =>
  Object.fromEntries(settings.map(({ name, value }) => [name, value]));

const refusal = (name: string, why: string) =>
  new KeelsonError(
    'TOPIC_EXISTS',
    `The target’s topic ${name} ${why}. Delete it, or use --prefix.`,
  );

async function findOrCreate(
  source: TopicDescription,
  origin: string,
  { client, name, replicas, signal }: Target,
) {
  const describe = () => client.describeTopic(name, { copies: false, signal });
  try {
    return await describe();
  } catch (error) {
    if ((error as KeelsonError).code !== 'UNKNOWN_TOPIC') throw error;
  }
  const own = textsOf(copiedSettings(source).filter(({ isDefault }) => !isDefault));
  const options = { partitions: source.partitions.length, replicas };
  await client
    .createTopic(name, { ...options, settings: { ...own, [MIRROR_SOURCE]: origin } })
    .catch((error: KeelsonError) => {
      // Another mirror was faster.
      if (error.code !== 'TOPIC_EXISTS') throw error;
    });
  return describe();
}

/** A write that slips in before every node knows of the change fails the check of the seam. */
async function adopt(
  found: TopicDescription,
  source: TopicDescription,
  origin: string,
  { client, name, mayAdopt, signal }: Target,
) {
  const ends = found.partitions.map(({ partition }) =>
    client.findOffset(name, partition, 'end', { isolation: 'read_uncommitted', signal }),
  );
  if ((await Promise.all(ends)).some((offset) => offset > 0) || !mayAdopt(found.id))
    throw refusal(name, 'takes writes of its own, and is not a mirror');
  if (found.partitions.length > source.partitions.length)
    throw refusal(name, 'has more partitions, so keys would go to others than at the source');
  await client.configureTopic(name, { set: { [MIRROR_SOURCE]: origin } });
}
