import type { Lesson } from './lesson.ts';
import acks from './lessons/acks.ts';
import chargedTwice from './lessons/charged-twice.ts';
import coordinatorCrash from './lessons/coordinator-crash.ts';
import divergentLog from './lessons/divergent-log.ts';
import isolation from './lessons/isolation.ts';
import lateRequest from './lessons/late-request.ts';
import lostAcknowledgement from './lessons/lost-acknowledgement.ts';
import offsets from './lessons/offsets.ts';
import splitQuorum from './lessons/split-quorum.ts';
import zombie from './lessons/zombie.ts';

/** In the order of the course. */
export const lessons: readonly Lesson[] = [
  lostAcknowledgement,
  acks,
  divergentLog,
  offsets,
  zombie,
  coordinatorCrash,
  isolation,
  lateRequest,
  splitQuorum,
  chargedTwice,
];
