/** What a teacher's lesson may import from `keelson/verify`. */
export { machines } from '../../actors/machines.ts';
export type { Hold, Lab, MessageFilter, Party } from './lab.ts';
export type { Ledger } from './ledger.ts';
export { defineLesson, type Lesson, type Safeguard } from './lesson.ts';
export { lessons } from './lessons.ts';
export { runLesson, type LessonOptions, type Performance } from './perform.ts';
export type { Player, Told } from './player.ts';
export * as switches from './switches.ts';
export type { Step, Trace } from './trace/trace.ts';
