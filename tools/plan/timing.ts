import { embeddedEtcdSpec } from '../../functions/model/embedded-etcd.ts';
import {
  obstacleAmongEntries,
  orderingPolicy,
  otherEntries,
  policiesOf,
} from '../../functions/model/rollout-policies.ts';
import { rolloutId } from '../../functions/model/rollout-id.ts';
import { carrierOfGoNow, windowOf } from '../../functions/model/turn.ts';
import { managedControlPlane, type Scope } from '../../functions/model/world.ts';
import type { EtcdCluster } from '../../lib/api/etcd-cluster.ts';
import { isKubeadm } from '../../lib/api/kubeadm-control-plane.ts';
import { describeWindow, nextOpen } from '../../lib/api/maintenance-window.ts';
import { ANNOTATION } from '../../lib/api/names.ts';
import { takesPlace } from '../../lib/api/rollout-policy.ts';
import { timestamp } from '../../lib/kube/objects.ts';
import type { After } from './limits.ts';
import type { Live } from './live.ts';
import type { Figures } from './recorder.ts';

const MACHINES: Record<Scope, string> = { etcd: 'etcd machines', controlPlane: 'control-plane machines' };

/** The model has no windows and no RolloutPolicies, so that it shows every step. This says when those steps may happen. */
export function timingOf(live: Live, after: After, machines: Figures['machines'], now: number): string[] {
  const rolling = (['etcd', 'controlPlane'] as const).filter((scope) => machines[scope].replaced > 0);
  if (rolling.length === 0) return [];
  const isStock = isKubeadm(after.controlPlane);
  const managed = rolling.filter((scope) => scope === 'etcd' || !isStock);
  const given = carrierOfGoNow(live)?.metadata.annotations?.[ANNOTATION.rollOutNow];
  if (given === rolloutId(after, live.key.name)) return ['`quorate rollout now` has let this rollout go ahead.'];
  const lines = [...managed.flatMap((scope) => windowLine(live, after, scope, now)), ...policyLines(live, after)];
  if (!isStock || !rolling.includes('controlPlane') || (lines.length === 0 && !windowOf(after, 'etcd'))) return lines;
  const stock = 'A KubeadmControlPlane rolls out a change to its own spec at once.';
  if (after.maintenance) return [stock];
  const ofEtcd = managed.length > 0 ? [] : windowLine(live, after, 'controlPlane', now);
  return [...ofEtcd, ...lines, `${stock} Only its new etcd endpoints wait.`];
}

function windowLine(live: Live, after: After, scope: Scope, now: number): string[] {
  const controlPlane = managedControlPlane(after);
  const spec = controlPlane && embeddedEtcdSpec(controlPlane.spec, live.key.name);
  const window = windowOf(spec ? { ...after, etcdCluster: { spec } as EtcdCluster } : after, scope);
  if (!window) return [];
  const opens = nextOpen(window, now);
  const state = opens === now ? 'is open now' : opens === Infinity ? 'never opens' : `opens at ${timestamp(opens)}`;
  return [
    `Healthy ${MACHINES[scope]} are replaced in the maintenance window, which ${state} (${describeWindow(window)}).`,
  ];
}

function policyLines({ key, rolloutPolicies }: Live, { cluster }: After): string[] {
  if (rolloutPolicies?.problem !== undefined)
    return [`A RolloutPolicy may delay this. They can't be read: ${rolloutPolicies.problem}.`];
  const seen = { key, cluster, rolloutPolicies };
  const obstacle = obstacleAmongEntries(seen);
  return policiesOf(seen).map((policy) => {
    const order = policy === orderingPolicy(seen)?.policy ? ', after the earlier groups that are due' : '';
    const present = policy === obstacle?.policy ? ` At present it ${obstacle.why}.` : '';
    const holders = otherEntries(seen, policy)
      .filter(takesPlace)
      .map((entry) => entry.cluster);
    const taken = holders.length > 0 ? ` Its places are taken by ${holders.join(', ')}.` : '';
    return `RolloutPolicy ${policy.metadata.name} lets ${policy.spec.maxConcurrent} roll at once${order}.${present}${taken}`;
  });
}
