import type { Doorman } from '../authentication/doorman.ts';
import type { Gatekeeper } from '../model/access.ts';
import type { NodeSettings } from '../model/settings.ts';
import type { Clock, Logger } from '../platform/ports.ts';
import type { Entrance } from '../platform/sockets/socket-listener.ts';

/** What every listener for clients is given. */
export interface ListenerOptions {
  readonly host: string;
  readonly port: number;
  readonly entrance: Entrance;
  readonly doorman: Doorman;
  readonly settings: NodeSettings;
  readonly clock: Clock;
  readonly logger: Logger;
  /** Requests wait for it. It rejects if the node cannot start. */
  readonly gatekeeper: Promise<Gatekeeper>;
}
