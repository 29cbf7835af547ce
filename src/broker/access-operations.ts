/** A node's unguarded operations on users, ACLs and quotas. Each change is one controller command. */
import type { wire } from '#generated/internal';
import { checkFilter, matches } from '../model/access-acls.ts';
import { aclOf } from '../access/image.ts';
import type { QuotaMeter } from '../access/quota-meter.ts';
import type { ClusterImage } from '../metadata/image.ts';
import { ANONYMOUS, scramMechanisms, type ScramMechanism } from '../model/access.ts';
import { credentialFromPassword, SALT_BYTES, saltFrom } from '../model/access-credentials.ts';
import type { AccessOperations } from '../model/access-operations.ts';
import { failure, success, type Result } from '../model/errors.ts';
import { quote } from '../model/ids.ts';
import { nextTurn } from '../model/in-slices.ts';
import { bootstrapAdmin } from '../model/listener-settings.ts';
import type { NodeSettings } from '../model/settings.ts';
import type { Clock, Random } from '../platform/ports.ts';
import type { ControllerLink } from './controller-link.ts';

interface Options {
  readonly settings: NodeSettings;
  readonly image: ClusterImage;
  readonly controller: ControllerLink;
  readonly clock: Clock;
  readonly random: Random;
  readonly meter: QuotaMeter;
}

const MAX_PASSWORD_BYTES = 1024;
const MAX_WAITING_PASSWORDS = 1024;

export function accessOperations(options: Options): AccessOperations {
  const { settings, image, controller, clock, random, meter } = options;
  const caller = { principal: ANONYMOUS, host: '' };
  let lastTurn = Promise.resolve();
  let waitingPasswords = 0;

  /** Hashing takes a few milliseconds, so each password gets a turn of the event loop to itself. */
  async function takeTurn(): Promise<void> {
    waitingPasswords++;
    await (lastTurn = lastTurn.then(() => nextTurn(clock)));
    waitingPasswords--;
  }

  async function read<Value>(timeoutMs: number, list: () => Value): Promise<Result<Value>> {
    const result = await controller.command({ read: true }, timeoutMs, { repeatable: true });
    return result.ok ? success(list()) : { ...result, outcome: 'failed' };
  }

  async function change(
    access: wire.AccessCommand.$Properties,
    timeoutMs: number,
    validateOnly = false,
  ): Promise<Result<void>> {
    const result = await controller.command({ access, validateOnly }, timeoutMs);
    return result.ok ? success(undefined) : result;
  }

  const changeCredentials: AccessOperations['changeCredentials'] = async (wanted, timeoutMs) => {
    const { user, set, remove } = wanted;
    if (set.length > 0 && user === bootstrapAdmin(settings)) {
      const message = `The password of ${quote(user)} comes from each node's admin.password.file or admin.password. Change it there.`;
      return failure('UNACCEPTABLE_CREDENTIAL', message);
    }
    return change({ changeCredentials: { user, set: [...set], remove: [...remove] } }, timeoutMs);
  };

  return {
    caller,
    isEnforced: false,
    permits: () => true,
    check: () => undefined,
    findTopic: (_operation, key, byId) => (byId ? image.topicsById : image.topicsByName).get(key),
    whenCurrent: async () => success(undefined),
    get isMetered() {
      return image.access.quotas.size > 0;
    },
    charge: (rate, clientId, bytes) => meter.charge(caller, rate, clientId, bytes),

    listAcls: async (filter, timeoutMs) =>
      checkFilter(filter) ??
      read(timeoutMs, () => [...image.access.acls.values()].filter((acl) => matches(filter, acl))),
    createAcls: (acls, timeoutMs) => change({ createAcls: { acls: [...acls] } }, timeoutMs),
    async deleteAcls(deleteAcls, timeoutMs) {
      const result = await controller.command({ access: { deleteAcls } }, timeoutMs);
      if (!result.ok) return result;
      return success((result.value.deletedAcls ?? []).map((acl) => aclOf(acl)));
    },

    listUsers: (timeoutMs) =>
      read(timeoutMs, () =>
        Array.from(image.access.users.values(), ({ name, credentials }) => ({
          name,
          credentials: credentials.map(({ mechanism, iterations }) => ({ mechanism, iterations })),
        })),
      ),
    async setPassword(user, password, timeoutMs) {
      // SASL PLAIN parts its fields with zero bytes.
      if (!/^[^\0]+$/.test(password) || Buffer.byteLength(password) > MAX_PASSWORD_BYTES) {
        const message = `A password must have from 1 to ${MAX_PASSWORD_BYTES} bytes, none of them zero.`;
        return failure('UNACCEPTABLE_CREDENTIAL', message);
      }
      if (waitingPasswords >= MAX_WAITING_PASSWORDS) {
        return failure('OVERLOADED', 'Too many passwords are waiting to be hashed.');
      }
      const deadlineMs = clock.monotonicMs() + timeoutMs;
      await takeTurn();
      const leftMs = deadlineMs - clock.monotonicMs();
      if (leftMs <= 0) return failure('TIMED_OUT', 'The password waited too long to be hashed.');
      const set = (Object.keys(scramMechanisms) as ScramMechanism[]).map((mechanism) =>
        credentialFromPassword(mechanism, password, saltFrom(random.bytes(SALT_BYTES))),
      );
      return changeCredentials({ user, set, remove: [] }, Math.ceil(leftMs));
    },
    changeCredentials,
    deleteUser: (deleteUser, timeoutMs) => change({ deleteUser }, timeoutMs),

    listQuotas: (timeoutMs) => read(timeoutMs, () => [...image.access.quotas.values()]),
    changeQuota: (wanted, timeoutMs) =>
      change(
        { changeQuota: { ...wanted, unset: [...wanted.unset] } },
        timeoutMs,
        wanted.validateOnly,
      ),
  };
}
