import type { Programs } from './programs/programs.ts';

/** What `up` and the supervisor tell each other. */

export interface Settings {
  programs: Programs;
  /** The directory of Cluster API's own programs. Without it, the stand-in runs. */
  clusterApi?: string;
  /** The directory of the sandbox that runs this one's machines and load balancers. */
  machinesIn?: string;
  workers: number;
  probeSeconds: number;
  withOperator: boolean;
  withProvider: boolean;
  outsideWebhookPort?: number;
  tiedToParent: boolean;
}

export interface Endpoints {
  redisUrl: string;
  dashboardUrl: string;
}

export type Report = { kind: 'progress'; message: string } | { kind: 'ready' } | { kind: 'failed'; message: string };
