/** Preloaded into a node. It tells of its longest pause since the last message, or of what it holds. */
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { holdings } from '../systems/holdings.ts';

const RESOLUTION_MS = 10;

const delays = monitorEventLoopDelay({ resolution: RESOLUTION_MS });
delays.enable();

process.on('message', ({ wants }: { wants: 'pause' | 'holdings' }) => {
  process.send!(wants === 'holdings' ? holdings() : Math.max(0, delays.max / 1e6 - RESOLUTION_MS));
  delays.reset();
});
process.channel!.unref();
