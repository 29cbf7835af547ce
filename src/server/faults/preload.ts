/**
 * Loaded before `keelson start` in a node that is to suffer faults, so that the node itself has no
 * switch for them. It leaves the node's ports to the proxies, and shifts its wall clock.
 */
import { Server, type AddressInfo } from 'node:net';

/** What the node's process tells its parent. */
export interface MovedPort {
  readonly asked: number;
  readonly bound: number;
}

let offsetMs = Number(process.env['KEELSON_CLOCK_OFFSET_MS']);
process.on('message', (message: number) => (offsetMs = message));
process.channel?.unref();

const trueNow = Date.now;
Date.now = () => trueNow() + offsetMs;
globalThis.Date = new Proxy(Date, {
  construct: (target, given, subclass) =>
    Reflect.construct(target, given.length > 0 ? given : [Date.now()], subclass) as Date,
});

// oxlint-disable-next-line typescript/unbound-method -- It is applied to its server below.
const { listen } = Server.prototype;
Server.prototype.listen = function (this: Server, asked: unknown, ...rest: unknown[]) {
  if (typeof asked !== 'number') throw new TypeError('Only listen(port, host) can be proxied.');
  this.prependOnceListener('listening', () => {
    const address = this.address() as AddressInfo;
    process.send?.({ asked, bound: address.port } satisfies MovedPort);
    this.address = () => ({ ...address, port: asked });
  });
  return Reflect.apply(listen, this, [0, ...rest]) as Server;
};
