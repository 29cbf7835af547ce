import { TransactionCoordinator } from '../actors/transaction/coordinator.ts';
import type { transactionMachine } from '../actors/transaction/machine.ts';
import { TRANSACTIONS_TOPIC } from '../model/internal-topics.ts';
import type { Operations } from '../model/operations.ts';
import type { NodeSettings } from '../model/settings.ts';
import type { TransactionOperations } from '../model/transaction-operations.ts';
import type { Logger } from '../platform/ports.ts';
import type { Coordinators } from './coordinators.ts';
import { TransactionCalls } from './transaction-calls.ts';
import { Errands, type ErrandOptions } from './transaction-errands.ts';
import { TransactionGate } from './transaction-gate.ts';
import { transactionHost } from './transaction-host.ts';
import { BrokerTransactions } from './transaction-operations.ts';

interface Options extends Omit<ErrandOptions, 'nodeId' | 'append'> {
  readonly settings: NodeSettings;
  readonly logger: Logger;
  readonly coordinators: Coordinators;
  readonly machine: typeof transactionMachine;
  /** They are built from what this returns, so they are asked for only when needed. */
  readonly operations: () => Pick<Operations, 'append' | 'groups' | 'newProducerId'>;
}

/** Has the node coordinate transactions. Clients' writes must reach its replicas through `gate`. */
export function serveTransactions(options: Options): {
  transactions: TransactionOperations;
  gate: TransactionGate;
} {
  const { settings, coordinators, machine, operations } = options;
  const nodeId = settings['node.id'];
  const calls = new TransactionCalls(coordinators);
  const append: Operations['append'] = (request, reply) => operations().append(request, reply);
  const errands = new Errands({ ...options, nodeId, append });
  const host = transactionHost({ ...options, errands });
  coordinators.host(TRANSACTIONS_TOPIC, (seat) => new TransactionCoordinator(seat, machine, host));
  return {
    transactions: new BrokerTransactions({ ...options, calls, errands }),
    gate: new TransactionGate({ ...options, nodeId, calls }),
  };
}
