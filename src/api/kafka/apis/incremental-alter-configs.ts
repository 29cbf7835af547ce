/** IncrementalAlterConfigs. Unlike Kafka, it alters topics only. */
import { alterResources } from '../alter-resources.ts';
import { answering } from '../handler.ts';
import { IncrementalAlterConfigs } from '../messages/configs.ts';

export const incrementalAlterConfigs = answering(
  IncrementalAlterConfigs,
  ({ resources, validateOnly }, context) =>
    alterResources(context, resources, { replace: false, validateOnly }),
);
