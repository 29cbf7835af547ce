/** DescribeCluster. Unlike Kafka, the controller that it names is the quorum's leader, not a random broker. */
import {
  addressOf,
  advertisedControllerId,
  describeBroker,
  untilBrokersAreKnown,
} from '../cluster-descriptions.ts';
import { kafkaError } from '../error-codes.ts';
import { answering } from '../handler.ts';
import { DescribeCluster } from '../messages/cluster.ts';
import { authorizedOperations } from '../rights.ts';

const endpointTypes = { BROKERS: 1, CONTROLLERS: 2 } as const;

export const describeCluster = answering(DescribeCluster, async (request, context) => {
  if (request.endpointType !== endpointTypes.BROKERS) {
    const isKnown = request.endpointType === endpointTypes.CONTROLLERS;
    return {
      errorCode: isKnown
        ? kafkaError.MISMATCHED_ENDPOINT_TYPE
        : kafkaError.UNSUPPORTED_ENDPOINT_TYPE,
      errorMessage: 'Only brokers speak the Kafka protocol.',
      clusterId: '',
      brokers: [],
    };
  }
  await untilBrokersAreKnown(context);
  const { cluster } = context.operations;
  return {
    clusterId: cluster.clusterId,
    controllerId: advertisedControllerId(context),
    brokers: [...cluster.brokers.values()]
      .filter(
        (broker) =>
          addressOf(broker, context.listener) !== '' &&
          (!broker.fenced || request.includeFencedBrokers),
      )
      .map((broker) => ({
        ...describeBroker(broker, context.listener),
        brokerId: broker.id,
        isFenced: broker.fenced,
      })),
    clusterAuthorizedOperations: request.includeClusterAuthorizedOperations
      ? authorizedOperations(context.operations, 'cluster')
      : undefined,
  };
});
