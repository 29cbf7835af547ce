export { runCampaign, summarize } from './campaign.ts';
export type { Campaign, CampaignOptions, SeedSummary } from './campaign.ts';
export type { Anomaly, AnomalyKind } from './checkers/anomaly.ts';
export { checkHistory } from './checkers/check-history.ts';
export type { Operation } from './history.ts';
export { simulate } from './simulate.ts';
export type { Simulation, SimulationOptions } from './simulate.ts';
export { formatEvent, type LoggedEvent } from './simulator/event-log.ts';
export { SimulatedCluster, type ClusterOptions } from './simulator/simulated-cluster.ts';
