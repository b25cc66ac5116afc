import { decideBackups } from './features/backup/rules.ts';
import { decideTurn } from './features/turns/rules.ts';
import { controlPlanePool, kubeadmPool } from './model/api-server-pool.ts';
import { firstOf, isStep, type Decision, type Wait } from './model/decision.ts';
import { etcdPool } from './model/etcd-pool.ts';
import { applyRules } from './model/rule-list.ts';
import type { Step } from './model/step.ts';
import type { Scope, World } from './model/world.ts';
import { KUBEADM_RULES, MAINTENANCE_RULES, RULES } from './priority.ts';

/**
 * Backups, and the cluster's places under the RolloutPolicies, are decided apart from the two objects: they go on whatever else
 * waits, and a failure of theirs holds up no repair.
 */
export type Area = Scope | 'backups' | 'turn';
export type Decisions = Record<Area, Decision>;

/** etcd goes first, so that the control plane is put on hold before it starts a rollout that it would have to repeat. */
export const SCOPES: readonly Scope[] = ['etcd', 'controlPlane'];
export const AREAS: readonly Area[] = ['turn', ...SCOPES, 'backups'];

/** What each area needs next. It is a pure function, which the workers, the simulator and `quorate plan` all run. */
export function decide(world: World, now: number): Decisions {
  const etcd = world.etcdCluster && applyRules(RULES, etcdPool(world, world.etcdCluster, now));
  const controlPlane = decideControlPlane(world, now);
  return { etcd, controlPlane, backups: decideBackups(world, now), turn: decideTurn(world, now, [etcd, controlPlane]) };
}

function decideControlPlane(world: World, now: number): Decision {
  const { controlPlane } = world;
  if (!controlPlane) return undefined;
  return controlPlane.kind === 'ControlPlane'
    ? applyRules(RULES, controlPlanePool(world, controlPlane, now))
    : applyRules(world.maintenance ? MAINTENANCE_RULES : KUBEADM_RULES, kubeadmPool(world, controlPlane, now));
}

/** The one step to run now, or else the first wait. */
export function chooseNext(decisions: Decisions, areas = AREAS): (Step & { area: Area }) | Wait | undefined {
  for (const area of areas) {
    const decision = decisions[area];
    if (isStep(decision)) return { ...decision, area };
  }
  return firstOf(areas.map((area) => decisions[area])) as Wait | undefined;
}
