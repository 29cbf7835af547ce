/** How a command that fails says so: in one message, and by its exit status. */
import { getSystemErrorMap, inspect } from 'node:util';
import { errorTable, KeelsonError } from '../model/errors.ts';
import { remark, visible } from './output.ts';

export const exitStatuses = {
  failed: 1,
  mistake: 2,
  notFound: 3,
  unavailable: 4,
  denied: 5,
  inDoubt: 6,
} as const;

const statusByKind: Partial<Record<string, number>> = {
  INVALID_ARGUMENT: exitStatuses.mistake,
  NOT_FOUND: exitStatuses.notFound,
  UNAUTHENTICATED: exitStatuses.denied,
  PERMISSION_DENIED: exitStatuses.denied,
};

function statusOf({ code, outcome, retriable }: KeelsonError): number {
  if (outcome === 'unknown') return exitStatuses.inDoubt;
  if (retriable) return exitStatuses.unavailable;
  return statusByKind[errorTable[code].grpc] ?? exitStatuses.failed;
}

export const mistake = (message: string): KeelsonError =>
  new KeelsonError('INVALID_REQUEST', message);

/** The system's own refusals. Those about a path that leads to nothing usable are the user's mistake. */
function fromSystem({ code = '', errno = 0, path, message }: NodeJS.ErrnoException) {
  const cause = code === 'EISDIR' ? 'is a folder, not a file' : getSystemErrorMap().get(errno)?.[1];
  // A folder opens like a file, and the read that then fails knows no path.
  const subject = path === undefined ? code === 'EISDIR' && 'That path' : `${path}:`;
  const text = subject && cause ? `${subject} ${cause}.` : message;
  const isMistake = /^(ENOENT|ENOTDIR|EISDIR|EEXIST|ENAMETOOLONG|ERR_FS_\w+)$/.test(code);
  return { code, message: text, status: exitStatuses[isMistake ? 'mistake' : 'failed'] };
}

/** Only a bug gets a stack trace: Keelson's errors and the system's name their cause. */
function describe(error: unknown): { code: string; message: string; status: number } {
  if (error instanceof KeelsonError) {
    return { code: error.code, message: error.message, status: statusOf(error) };
  }
  if (error instanceof Error && 'syscall' in error)
    return fromSystem(error as NodeJS.ErrnoException);
  return { code: 'INTERNAL', message: inspect(error), status: exitStatuses.failed };
}

export function reportFailure(error: unknown, json: boolean): void {
  const { code, message, status } = describe(error);
  const outcome = error instanceof KeelsonError ? error.outcome : undefined;
  const lines = message.split('\n').map(visible).join('\n');
  const doubt = outcome === 'unknown' ? ' It may have taken effect.' : '';
  remark(json ? JSON.stringify({ error: { code, message, outcome } }) : `error: ${lines}${doubt}`);
  process.exitCode = status;
}
