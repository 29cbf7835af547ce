/** What the APIs of a group's members share. */
import type { MemberClaim } from '../../model/group-operations.ts';

/** A join or sync waits for the other members. The group's own deadlines end that wait sooner. */
export const HELD = { timeoutMs: 3_600_000, forward: false } as const;

export const claimOf = (
  { memberId, groupInstanceId }: { memberId: string; groupInstanceId: string | null },
  epoch: number,
): MemberClaim => ({ memberId, epoch, instanceId: groupInstanceId ?? undefined });

/** As Java prints an address, which is what tools expect. */
export const describeHost = (host: string): string => `/${host}`;
