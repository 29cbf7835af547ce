/** Settles who is calling through one listener, by the same rules for every protocol. */
import { randomBytes } from 'node:crypto';
import {
  ANONYMOUS,
  principalOf,
  type Caller,
  type Gatekeeper,
  type ScramMechanism,
} from '../model/access.ts';
import { failure, success, type Failure, type Result } from '../model/errors.ts';
import { quote } from '../model/ids.ts';
import type { SaslMechanism } from '../model/listener-settings.ts';
import type { Visitor } from '../platform/sockets/visitor.ts';
import { subjectOf } from '../platform/tls/pem.ts';
import type { Account, Accounts } from './accounts.ts';
import { tooManyAttempts, type GuessBrake } from './guess-brake.ts';
import type { SubjectMapper } from './principal-rules.ts';
import { parseClientFirst, serverFinal, serverFirst } from './scram.ts';

/** What one listener asks of its clients. */
export interface Demands {
  /** Empty if it takes no passwords. */
  readonly mechanisms: readonly SaslMechanism[];
  readonly needsCertificate: boolean;
  readonly userOf: SubjectMapper;
}

/** What it takes to check them. */
export interface Lodge {
  readonly gatekeeper: Promise<Gatekeeper>;
  readonly accounts: Accounts;
  readonly brake: GuessBrake;
  /** With no streams, a request under way has been checked lately, and may be another user's. */
  readonly letsRequestsFinish: boolean;
}

/** Sends a challenge, and resolves to the client's answer. */
export type Challenge = (message: string) => Promise<string>;

interface Guest {
  /** By the text of the `authorization` header, which is empty for none. */
  readonly known: Map<string, Promise<Result<Login>>>;
  /** The users that it has been counted as. */
  readonly counted: Set<string>;
  /** Its logins that are under way. A cancelled call does not end one. */
  pending: number;
}

interface Login {
  readonly caller: Caller;
  readonly account?: Account;
}

/** A proxy may carry many users over one connection. */
const MAX_LOGINS_PER_CONNECTION = 64;

const refused = (message: string) => failure('UNAUTHENTICATED', message);

/** The same whether or not the user exists. */
const wrongPassword = refused('The user name or the password is wrong.');

export class Doorman {
  readonly #demands: Demands;
  readonly #lodge: Lodge;
  readonly #guests = new WeakMap<Visitor, Guest>();

  constructor(demands: Demands, lodge: Lodge) {
    this.#demands = demands;
    this.#lodge = lodge;
  }

  get mechanisms(): readonly SaslMechanism[] {
    return this.#demands.mechanisms;
  }

  /** Whether it lets in a client that shows nothing. The listener then admits whoever speaks its protocol. */
  get isOpen(): boolean {
    return this.mechanisms.length === 0 && !this.#demands.needsCertificate;
  }

  /** For one call, by its `authorization` header or else its connection's certificate. */
  async identify(visitor: Visitor, authorization = ''): Promise<Result<Caller>> {
    const header = this.mechanisms.length > 0 ? authorization : '';
    const guest = this.#guestOf(visitor);
    const { known } = guest;
    for (let isFresh = false; ;) {
      let pending = known.get(header);
      if (!pending) {
        if (guest.pending >= MAX_LOGINS_PER_CONNECTION) return tooManyAttempts;
        if (known.size >= MAX_LOGINS_PER_CONNECTION) known.clear();
        guest.pending++;
        pending = this.#logIn(visitor, header).finally(() => guest.pending--);
        known.set(header, pending);
        isFresh = true;
      }
      const login = await pending;
      if (login.ok && (login.value.account?.stands() ?? true)) return success(login.value.caller);
      if (known.get(header) === pending) known.delete(header);
      if (!login.ok) return login;
      if (isFresh) return wrongPassword;
    }
  }

  /** A whole SASL exchange, from the client's first message. It also gives the server's last. */
  async converse(
    visitor: Visitor,
    mechanism: SaslMechanism,
    first: string,
    challenge: Challenge,
  ): Promise<Result<{ caller: Caller; last: string }>> {
    const proved =
      mechanism === 'PLAIN'
        ? await this.#plain(visitor, first)
        : await this.#scram(visitor, mechanism, first, challenge);
    if (!proved.ok) return proved;
    const login = await this.#letInAccount(visitor, proved.value.account);
    return login.ok ? success({ caller: login.value.caller, last: proved.value.last }) : login;
  }

  async #logIn(visitor: Visitor, header: string): Promise<Result<Login>> {
    const { certificate, refusal, host } = visitor;
    if (refusal) return refused(refusal);
    if (!certificate && this.#demands.needsCertificate) {
      return refused('This listener needs a client certificate, and none was shown.');
    }
    if (header !== '') {
      const token = /^Basic +([\w+/=]+) *$/i.exec(header)?.[1] ?? '';
      const [, user, password = ''] =
        /^([^:]+):(.*)$/s.exec(String(Buffer.from(token, 'base64'))) ?? [];
      if (user === undefined) {
        return refused(
          'The authorization header must be "Basic", and then user:password in base64.',
        );
      }
      const account = await this.#checkPassword(visitor, user, password);
      return account.ok ? this.#letInAccount(visitor, account.value) : account;
    }
    if (certificate) {
      const subject = subjectOf(certificate);
      const user = this.#demands.userOf(subject);
      // Nobody listed it as a super user, and a new password must throw out whoever acts as it.
      if (user && this.#lodge.accounts.isAdmin(user)) {
        return refused(
          `The subject ${quote(subject)} maps to admin.user, who signs in only by password. Rename one of them.`,
        );
      }
      if (user) return this.#letIn(visitor, { caller: { principal: principalOf(user), host } });
      return refused(
        `ssl.principal.mapping.rules gives no user for the subject ${quote(subject)}.`,
      );
    }
    if (!this.isOpen)
      return refused('This listener needs a user and password, and none were given.');
    return success({ caller: { principal: ANONYMOUS, host } });
  }

  async #plain(visitor: Visitor, message: string) {
    const [actAs, user, password, ...rest] = message.split('\0');
    if (!user || !password || rest.length > 0 || (actAs && actAs !== user))
      return malformed('PLAIN');
    const account = await this.#checkPassword(visitor, user, password);
    return account.ok ? success({ account: account.value, last: '' }) : account;
  }

  async #scram(visitor: Visitor, mechanism: ScramMechanism, message: string, challenge: Challenge) {
    const first = parseClientFirst(message);
    if (!first) return malformed(mechanism);
    const found = await this.#lodge.accounts.find(first.user, mechanism);
    if (!found.ok) return found;
    const { credential } = found.value;
    const nonce = randomBytes(18).toString('hex');
    const clientFinal = await challenge(serverFirst(first, credential, nonce));
    const last = serverFinal(first, credential, nonce, clientFinal);
    const account = await this.#judge(visitor, found.value, () => last !== undefined);
    return account.ok ? success({ account: account.value, last: last! }) : account;
  }

  async #checkPassword(visitor: Visitor, user: string, password: string): Promise<Result<Account>> {
    const { accounts } = this.#lodge;
    const found = await accounts.find(user);
    if (!found.ok) return found;
    return this.#judge(visitor, found.value, () => accounts.hasPassword(found.value, password));
  }

  async #judge(
    visitor: Visitor,
    account: Account,
    isRight: () => boolean | Promise<boolean>,
  ): Promise<Result<Account>> {
    const verdict = await this.#lodge.brake.attempt(
      visitor,
      account.user,
      async () => (await isRight()) && account.stands(),
    );
    if (!verdict.ok) return verdict;
    if (verdict.value) return success(account);
    // An unknown name is not logged, since it is often a password in the wrong field.
    if (account.isMadeUp) visitor.warn('authentication.failed', 'No such user.');
    else visitor.warn('authentication.failed', 'The password is wrong.', { user: account.user });
    return wrongPassword;
  }

  #letInAccount(visitor: Visitor, account: Account): Promise<Result<Login>> {
    const { user, userId } = account;
    const caller = { principal: principalOf(user), host: visitor.host, userId };
    return this.#letIn(visitor, { caller, account });
  }

  async #letIn(visitor: Visitor, login: Login): Promise<Result<Login>> {
    const { caller, account } = login;
    const gatekeeper = await this.#lodge.gatekeeper;
    const { counted } = this.#guestOf(visitor);
    const key = `${caller.userId} ${caller.principal}`;
    if (counted.has(key)) return success(login);
    const place = gatekeeper.admitConnection(caller);
    if (!place.ok) return place;
    counted.add(key);
    visitor.whenGone(place.value);
    const mayFinish = () => this.#lodge.letsRequestsFinish && visitor.isBusy();
    if (account) visitor.keepUnless(() => (mayFinish() ? undefined : objectionTo(account)));
    visitor.admit();
    return success(login);
  }

  #guestOf(visitor: Visitor): Guest {
    let guest = this.#guests.get(visitor);
    if (!guest)
      this.#guests.set(visitor, (guest = { known: new Map(), counted: new Set(), pending: 0 }));
    return guest;
  }
}

const objectionTo = (account: Account): string | undefined =>
  account.stands() ? undefined : `The password of ${quote(account.user)} was changed or deleted.`;

const malformed = (mechanism: SaslMechanism): Failure =>
  refused(`That is not a first message of ${mechanism}, or it asks to act as another user.`);
