import { ANNOTATION } from '../../../lib/api/names.ts';
import { explain } from '../../../lib/process/errors.ts';
import { coreDnsImage, kubeProxyImage } from '../../build/addon-images.ts';
import { kubeadmConfigDrift } from '../../build/kubeadm-config.ts';
import { bindingsFor } from '../../build/role-bindings.ts';
import { wait, type Verdict } from '../decision.ts';
import { isHealthy, isNew } from '../shared/roster.ts';
import type { ControlPlaneRoster } from './roster.ts';

export function syncWorkload(roster: ControlPlaneRoster): Verdict {
  const { world, owner, hosts } = roster;
  const { workload } = world;
  // The machines have more to say, if one of them is the cause.
  if (!workload.reachable) {
    const explained = hosts.some((host) => host.deleting || host.state !== 'unknown');
    return explained ? undefined : wait('ApiUnreachable', `The API can't be reached: ${workload.trouble}.`, 2000);
  }
  const missing = bindingsFor(owner.spec.version).find(({ metadata }) => !workload.bindings.includes(metadata.name));
  const publishCa: Verdict = workload.clusterInfoUpdate && { step: 'update-cluster-info' };
  return syncKubeadmConfig(roster) ?? publishCa ?? (missing && { step: 'grant-role', binding: missing.metadata.name });
}

export function isWorkloadInSync(roster: ControlPlaneRoster): boolean {
  return roster.world.workload.reachable && syncWorkload(roster) === undefined;
}

function syncKubeadmConfig({ world, owner, hosts }: ControlPlaneRoster): Verdict {
  let keys: string[];
  try {
    keys = Object.keys(kubeadmConfigDrift(world, owner.spec));
  } catch (error) {
    const founding = hosts.find((host) => host.founder && isNew(host));
    if (founding) return wait('MachineJoining', `${founding.name} has not uploaded kubeadm-config yet.`, 500);
    return wait('KubeadmConfigUnusable', `No machine can join: ${explain(error)}. Restore it.`);
  }
  if (keys.length === 0) return undefined;
  // It would read the new settings, and boot with others than its Machine records. One with a member has read its own.
  const reader = hosts.find((host) => isNew(host) && host.outdated && !host.member);
  if (reader) return wait('MachineJoining', `kubeadm-config stays as it is while ${reader.name} may read it.`);
  return { step: 'sync-kubeadm-config' };
}

export function syncAddons({ world: { workload }, owner, hosts }: ControlPlaneRoster): Verdict[] {
  if (!workload.reachable || !hosts.every((host) => isHealthy(host) && !host.outdated)) return [];
  const { annotations = {} } = owner.metadata;
  const follow = (addon: 'kube-proxy' | 'coredns', skip: string, wanted: typeof kubeProxyImage): Verdict => {
    const current = workload.addons[addon];
    if (current === undefined || skip in annotations) return undefined;
    const image = wanted(current, owner.spec);
    return image === current ? undefined : { step: 'update-addon', addon, image };
  };
  return [
    follow('kube-proxy', ANNOTATION.skipKubeProxy, kubeProxyImage),
    follow('coredns', ANNOTATION.skipCoreDns, coreDnsImage),
  ];
}
