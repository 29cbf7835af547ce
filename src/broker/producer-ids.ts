import type { ClusterImage } from '../metadata/image.ts';
import { success, type Result } from '../model/errors.ts';
import type { Clock } from '../platform/ports.ts';
import type { ControllerLink } from './controller-link.ts';

const BLOCK_SIZE = 1000;
const BLOCK_LIFE_MS = 60_000;

/**
 * Hands out producer ids from blocks that the controller reserves. A partition lets a producer start
 * in mid-sequence only if its id is old enough to have been forgotten, so a new producer must never
 * get such an id: a block is dropped when it grows old, or when a topic's name is used again.
 */
export class ProducerIds {
  readonly #controller: ControllerLink;
  readonly #image: ClusterImage;
  readonly #clock: Clock;
  #block = { next: 0, end: 0, untilMs: 0 };
  #reserving: Promise<Result<unknown>> | undefined;

  constructor(controller: ControllerLink, image: ClusterImage, clock: Clock) {
    this.#controller = controller;
    this.#image = image;
    this.#clock = clock;
  }

  async take(timeoutMs: number): Promise<Result<number>> {
    while (!this.#hasUsableId) {
      const reserved = await (this.#reserving ??= this.#reserve(timeoutMs));
      if (!reserved.ok) return reserved;
    }
    return success(this.#block.next++);
  }

  get #hasUsableId(): boolean {
    const { next, end, untilMs } = this.#block;
    return (
      next < end && next >= this.#image.earlierProducerIds && this.#clock.monotonicMs() < untilMs
    );
  }

  async #reserve(timeoutMs: number): Promise<Result<unknown>> {
    const command = { reserveProducerIds: BLOCK_SIZE };
    const result = await this.#controller.command(command, timeoutMs, { repeatable: true });
    this.#reserving = undefined;
    if (result.ok) {
      const next = result.value.firstProducerId!;
      this.#block = {
        next,
        end: next + BLOCK_SIZE,
        untilMs: this.#clock.monotonicMs() + BLOCK_LIFE_MS,
      };
    }
    return result;
  }
}
