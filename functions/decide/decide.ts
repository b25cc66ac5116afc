import { isKubeadm } from '../../lib/api/kubeadm-control-plane.ts';
import type { Scope, World } from '../observe/world.ts';
import { decideKubeadmControlPlane } from './control-plane/kubeadm-ladder.ts';
import { decideControlPlane } from './control-plane/ladder.ts';
import { firstOf, isStep, type Step, type Verdict, type Wait } from './decision.ts';
import { decideEtcd } from './etcd/ladder.ts';

export type Decision = (Step & { scope: Scope }) | Wait | undefined;

/** etcd goes first, so that the control plane is held before it can start a rollout that etcd would make it repeat. */
export const SCOPES: readonly Scope[] = ['etcd', 'controlPlane'];

/** What each half of the cluster needs next. */
export function verdicts(world: World, now: number): Record<Scope, Verdict> {
  const decideServers = isKubeadm(world.controlPlane) ? decideKubeadmControlPlane : decideControlPlane;
  return {
    etcd: world.etcdCluster && decideEtcd(world, world.etcdCluster, now),
    controlPlane: world.controlPlane && decideServers(world, world.controlPlane, now),
  };
}

/** One step, or a wait, or nothing. */
export function decide(world: World, now: number): Decision {
  return choose(verdicts(world, now), SCOPES);
}

export function choose(all: Record<Scope, Verdict>, scopes: readonly Scope[]): Decision {
  for (const scope of scopes) {
    const verdict = all[scope];
    if (isStep(verdict)) return { ...verdict, scope };
  }
  return firstOf(scopes.map((scope) => all[scope])) as Wait | undefined;
}
