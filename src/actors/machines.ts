import { brokerMachine } from './broker.ts';
import { controllerMachine } from './controller/machine.ts';
import { coordinatorMachine } from './coordinator/machine.ts';
import { groupMachine } from './group/machine.ts';
import { quorumMachine } from './quorum/machine.ts';
import { replicaMachine } from './replica/machine.ts';
import { transactionMachine } from './transaction/machine.ts';

/** The charts that a node runs. A test may pass others, made from these with `provide`. */
export const machines = {
  broker: brokerMachine,
  quorum: quorumMachine,
  controller: controllerMachine,
  replica: replicaMachine,
  coordinator: coordinatorMachine,
  group: groupMachine,
  transaction: transactionMachine,
};

export type Machines = typeof machines;
