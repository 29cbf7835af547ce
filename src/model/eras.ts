/**
 * A forced recovery begins an era: a range of epochs above all that the old voters can reach. One of
 * them that hears of it takes that epoch, like any later one, and so stops leading. It may stand again
 * only once its log has reached that era too, and by then the log says that it is no voter.
 */

const ERA_EPOCHS = 2 ** 26;
const FIRST_EPOCHS = 2 ** 20;

export const eraOf = (epoch: number): number => Math.floor(Math.max(0, epoch) / ERA_EPOCHS);

export const startOfEra = (epoch: number): number => eraOf(epoch) * ERA_EPOCHS;

/** It is drawn, so that two nodes which are both recovered by mistake never lead the same epoch. */
export const firstEpochOfNextEra = (epoch: number, fraction: number): number =>
  (eraOf(epoch) + 1) * ERA_EPOCHS + Math.floor(fraction * FIRST_EPOCHS);

/** An epoch has 31 bits. */
export const hasNextEra = (epoch: number): boolean => (eraOf(epoch) + 2) * ERA_EPOCHS <= 2 ** 31;
