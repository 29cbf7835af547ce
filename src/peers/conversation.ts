import type { wire } from '#generated/internal';
import type { Clock } from '../platform/ports.ts';
import { Calls } from './calls.ts';
import type { Channel } from './channel.ts';
import { Feeds } from './feeds.ts';
import { Subscriptions } from './subscriptions.ts';

/** Everything that is under way on one channel. */
export class Conversation {
  readonly channel: Channel;
  readonly feeds: Feeds;
  readonly subscriptions: Subscriptions;
  readonly calls: Calls;
  readonly #clock: Clock;

  constructor(channel: Channel, clock: Clock, fail: (error: unknown) => void) {
    this.channel = channel;
    this.#clock = clock;
    this.feeds = new Feeds(channel, clock, fail);
    this.subscriptions = new Subscriptions(channel);
    this.calls = new Calls(channel);
    channel.beforeFlush = () => {
      this.subscriptions.report();
      this.feeds.pump();
    };
  }

  /** Hands each message that belongs to a session or a call to it. */
  receive(envelope: wire.Envelope): void {
    this.feeds.receive(envelope);
    this.calls.receive(envelope);
    this.subscriptions.receive(envelope);
  }

  close(): void {
    this.feeds.close();
    this.subscriptions.close(this.#clock);
    this.calls.abandon();
  }
}
