import { isKubeadm } from '../../lib/api/kubeadm-control-plane.ts';
import type { Scope, World } from '../observe/world.ts';
import { decideBackups } from './care/backups.ts';
import { decideKubeadmControlPlane } from './control-plane/kubeadm-ladder.ts';
import { decideControlPlane } from './control-plane/ladder.ts';
import { firstOf, isStep, type Step, type Verdict, type Wait } from './decision.ts';
import { decideEtcd } from './etcd/ladder.ts';

/** Backups have a lane of their own: they go on whatever else waits, and hold up nothing. */
export type Lane = Scope | 'backups';

export type Decision = (Step & { lane: Lane }) | Wait | undefined;

/** etcd goes first, so that the control plane is held before it can start a rollout that etcd would make it repeat. */
export const SCOPES: readonly Scope[] = ['etcd', 'controlPlane'];
export const LANES: readonly Lane[] = [...SCOPES, 'backups'];

/** What each lane needs next. */
export function verdicts(world: World, now: number): Record<Lane, Verdict> {
  const decideServers = isKubeadm(world.controlPlane) ? decideKubeadmControlPlane : decideControlPlane;
  return {
    etcd: world.etcdCluster && decideEtcd(world, world.etcdCluster, now),
    controlPlane: world.controlPlane && decideServers(world, world.controlPlane, now),
    backups: decideBackups(world, now),
  };
}

/** One step, or a wait, or nothing. */
export function decide(world: World, now: number): Decision {
  return choose(verdicts(world, now), LANES);
}

export function choose(all: Record<Lane, Verdict>, lanes: readonly Lane[]): Decision {
  for (const lane of lanes) {
    const verdict = all[lane];
    if (isStep(verdict)) return { ...verdict, lane };
  }
  return firstOf(lanes.map((lane) => all[lane])) as Wait | undefined;
}
