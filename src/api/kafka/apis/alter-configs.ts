/** AlterConfigs, which replaces all that was set. Unlike Kafka, it alters topics only. */
import { alterResources } from '../alter-resources.ts';
import { answering } from '../handler.ts';
import { AlterConfigs } from '../messages/configs.ts';

export const alterConfigs = answering(AlterConfigs, ({ resources, validateOnly }, context) =>
  alterResources(context, resources, { replace: true, validateOnly }),
);
