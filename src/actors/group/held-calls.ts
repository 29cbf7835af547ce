import type { Caller } from './desk.ts';

export interface Held<Answer> extends Caller<Answer> {
  readonly memberId: string;
  readonly instanceId: string | undefined;
}

/** Calls that wait for their group to move on, by member. Each `take` removes what it returns. */
export class HeldCalls<Call extends Held<never>> {
  readonly #calls = new Map<string, Call[]>();
  readonly #perMember: number;

  constructor(perMember: number) {
    this.#perMember = perMember;
  }

  get memberIds(): string[] {
    return [...this.#calls.keys()];
  }

  get memberCount(): number {
    return this.#calls.size;
  }

  has(memberId: string): boolean {
    return this.#calls.has(memberId);
  }

  some(isDue: (call: Call) => boolean): boolean {
    for (const calls of this.#calls.values()) if (calls.some(isDue)) return true;
    return false;
  }

  /** Gives the member's oldest call, if that has to make room. */
  add(call: Call): Call | undefined {
    const calls = [...(this.#calls.get(call.memberId) ?? []), call];
    this.#calls.set(call.memberId, calls);
    return calls.length > this.#perMember ? calls.shift() : undefined;
  }

  takeOf(memberId: string): Call[] {
    const calls = this.#calls.get(memberId) ?? [];
    this.#calls.delete(memberId);
    return calls;
  }

  take(isDue: (call: Call) => boolean = () => true): Call[] {
    const taken: Call[] = [];
    for (const [memberId, calls] of this.#calls) {
      const due = calls.filter(isDue);
      if (due.length === 0) continue;
      taken.push(...due);
      if (due.length === calls.length) this.#calls.delete(memberId);
      else
        this.#calls.set(
          memberId,
          calls.filter((call) => !due.includes(call)),
        );
    }
    return taken;
  }
}
