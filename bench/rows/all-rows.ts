import { commandLineRows } from './command-line.ts';
import { groupRows } from './groups.ts';
import { javaToolRows } from './java-tools.ts';
import { controllerFailoverRows, failoverRows, partitionsRow, startUpRow } from './lifecycle.ts';
import { preEncodedRows, tlsRows, unevenRow } from './pre-encoded.ts';
import { readingRows } from './reading.ts';
import { realClientRows } from './real-clients.ts';
import type { Row } from './row.ts';
import { abortedRow, transactionRows } from './transactions.ts';
import { typescriptClientRows } from './typescript-clients.ts';
import { upkeepRows } from './upkeep.ts';

/**
 * The main workloads come first, so that a run that is cut short has them. Brokers are harmed only
 * once default Kafka is needed for nothing else, since a new one would take a minute to warm up.
 */
export const allRows: readonly Row[] = [
  ...preEncodedRows,
  ...readingRows,
  ...transactionRows,
  ...typescriptClientRows,
  partitionsRow,
  ...failoverRows,
  startUpRow,
  ...javaToolRows,
  ...realClientRows,
  unevenRow,
  ...groupRows,
  ...commandLineRows,
  abortedRow,
  ...upkeepRows,
  ...tlsRows,
  ...controllerFailoverRows,
];
