import { z } from 'zod';
import type { Simulation } from '../engine/simulation.ts';
import { command, commandWithList, parseWord, required } from './command.ts';

export const CACHED_KINDS = [
  'Cluster',
  'ControlPlane',
  'KubeadmControlPlane',
  'EtcdCluster',
  'EtcdMaintenance',
  'EtcdBackup',
  'EtcdRestore',
  'RolloutPolicy',
  'Machine',
  'Secret',
  'ConfigMap',
  'KubeadmConfig',
  'ModelMachine',
  'ModelMachineTemplate',
  'workload', // All objects of the workload cluster.
] as const;

/** A kind that is stale already stays as it is, so each kind can lag by its own amount. */
function freeze(simulation: Simulation, words: string[], onlyOneWorker: boolean): void {
  const kinds = words.length === 0 ? CACHED_KINDS : words.map((word) => parseWord(z.enum(CACHED_KINDS), word));
  const frozen = Object.fromEntries(kinds.map((kind) => [kind, simulation.state.management[kind] ?? []]));
  const { objects, workload = kinds.includes('workload') ? simulation.state.workload : undefined } =
    simulation.staleCache ?? {};
  simulation.staleCache = { objects: { ...frozen, ...objects }, workload, onlyOneWorker };
}

export const CACHES = {
  /** From now on, the workers' caches miss every change to these kinds, or to all kinds if none is named. */
  'stale-caches': commandWithList([], (simulation, kinds) => freeze(simulation, kinds, false)),
  /** The same for one of two workers, which take turns. */
  'one-stale-cache': commandWithList([], (simulation, kinds) => freeze(simulation, kinds, true)),
  'fresh-caches': command([], (simulation) => {
    required(simulation.staleCache, 'no cache is stale');
    simulation.staleCache = undefined;
  }),
};
