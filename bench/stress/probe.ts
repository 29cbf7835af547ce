/** Preloaded into a node. It answers each message with what the node holds after a full collection. */
import { holdings } from '../systems/holdings.ts';

process.on('message', () => process.send!(holdings()));
process.channel!.unref();
