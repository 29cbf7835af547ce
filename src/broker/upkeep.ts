/** What retention and compaction work with. */
import type { ClusterImage, Topic } from '../metadata/image.ts';
import { nextTurn } from '../model/in-slices.ts';
import type { NodeSettings, TopicSettings } from '../model/settings.ts';
import type { Uptime } from '../model/uptime.ts';
import type { Ports } from '../platform/ports.ts';
import type { DataFolder } from '../storage/data-folder.ts';
import type { ControllerLink } from './controller-link.ts';
import type { Coordinators } from './coordinators.ts';
import type { NodeCalls } from './node-calls.ts';
import type { Replicas } from './replicas.ts';

export interface UpkeepOptions extends Pick<Ports, 'clock' | 'logger'> {
  readonly settings: NodeSettings;
  readonly uptime: Uptime;
  readonly image: ClusterImage;
  readonly folder: DataFolder;
  readonly replicas: Replicas;
  readonly coordinators: Coordinators;
  readonly controller: ControllerLink;
  readonly calls: NodeCalls;
  readonly settingsOf: (topic: Topic) => TopicSettings;
  readonly fail: (error: unknown) => void;
}

const SLICE_REPLICAS = 200;

/** The replicas whose topics have this policy, with a turn of the event loop every few hundred. */
export async function* replicasWithPolicy(
  { replicas, image, clock, settingsOf }: UpkeepOptions,
  policy: TopicSettings['cleanup.policy'][number],
) {
  let count = 0;
  for (const replica of replicas.all()) {
    if (++count % SLICE_REPLICAS === 0) await nextTurn(clock);
    const topic = image.topicsById.get(replica.partition.log.name.topicId);
    const settings = topic && settingsOf(topic);
    if (settings?.['cleanup.policy'].includes(policy)) yield { replica, settings };
  }
}
