import { ANNOTATION } from '../../../lib/api/names.ts';
import { hasAnnotation } from '../../../lib/kube/objects.ts';
import { explain } from '../../../lib/process/errors.ts';
import { coreDnsImage, kubeProxyImage, tagOf } from '../../kubeadm/addon-images.ts';
import { kubeadmConfigChanges } from '../../kubeadm/config.ts';
import { coreDnsProblem } from '../../kubeadm/corefile.ts';
import { bindingsFor } from '../../kubeadm/role-bindings.ts';
import type { ControlPlanePool } from '../../model/api-server-pool.ts';
import { namesOf, wait, type Decision, type Wait } from '../../model/decision.ts';
import { clusterInfoChange } from '../../model/key-users.ts';
import { mayRunUnknownApiServer, nodeOf, unknownApiServers } from '../../model/nodes.ts';
import { isHealthy, isNew } from '../../model/pool.ts';
import type { Step } from '../../model/step.ts';
import type { Addon } from '../../model/world.ts';

/** What Quorate keeps up to date, and looks out for, inside the workload cluster. */

/** Updates what a joining machine depends on: kubeadm-config, cluster-info and kubeadm's role bindings. */
export function syncWorkload(pool: ControlPlanePool): Decision {
  const { world, owner, machines } = pool;
  const { workload } = world;
  if (!workload.reachable) {
    // If a machine is the cause, its own wait says more.
    const isExplained = machines.some(({ deleting, state }) => deleting || state !== 'unknown');
    return isExplained ? undefined : wait('ApiUnreachable', `The API can't be reached: ${workload.problem}.`, 2000);
  }
  const configuration = syncKubeadmConfig(pool);
  if (configuration) return configuration;
  const cas = clusterInfoChange(world);
  if (cas) return { step: 'update-cluster-info', cas };
  const missing = bindingsFor(owner.spec.version).find(({ metadata }) => !workload.bindings.includes(metadata.name));
  return missing && { step: 'grant-role', binding: missing.metadata.name };
}

export function isWorkloadInSync(pool: ControlPlanePool): boolean {
  return pool.world.workload.reachable && syncWorkload(pool) === undefined;
}

function syncKubeadmConfig({ world, owner, machines }: ControlPlanePool): Decision {
  try {
    if (Object.keys(kubeadmConfigChanges(world, owner)).length === 0) return undefined;
  } catch (error) {
    const first = machines.find((machine) => machine.isFirst && isNew(machine));
    if (first) return wait('MachineJoining', `${first.name} has not uploaded kubeadm-config yet.`, 500);
    return wait('KubeadmConfigUnusable', `No machine can join: ${explain(error)}. Restore it.`);
  }
  // An outdated machine that is still joining would boot with other settings than its Machine records. One that has an
  // etcd member has read its settings already.
  const reader = machines.find((machine) => isNew(machine) && machine.outdated && !machine.member);
  if (reader) return wait('MachineJoining', `kubeadm-config stays as it is while ${reader.name} may read it.`);
  return { step: 'sync-kubeadm-config' };
}

export function updateAddons(pool: ControlPlanePool): Decision[] {
  if (!pool.machines.every((machine) => isHealthy(machine) && !machine.outdated)) return [];
  return [addonUpdate(pool, 'kube-proxy'), reportHeldCoreDns(pool) ? undefined : addonUpdate(pool, 'coredns')];
}

/** Quorate never edits the Corefile. CoreDNS keeps its image until the new one is known to start with it. */
export function reportHeldCoreDns(pool: ControlPlanePool): Wait | undefined {
  const { workload } = pool.world;
  const update = addonUpdate(pool, 'coredns');
  if (!update || !workload.reachable) return undefined;
  const current = workload.addons.coredns ?? '';
  const problem = coreDnsProblem(tagOf(current), tagOf(update.image), workload.corefile);
  return problem === undefined ? undefined : wait('CoreDNSUpdateBlocked', `CoreDNS stays at ${current}: ${problem}.`);
}

const ADDON_SETTINGS = {
  'kube-proxy': { skip: ANNOTATION.skipKubeProxy, wantedImage: kubeProxyImage },
  coredns: { skip: ANNOTATION.skipCoreDns, wantedImage: coreDnsImage },
};

function addonUpdate(
  { world: { workload }, owner }: ControlPlanePool,
  addon: Addon,
): Extract<Step, { step: 'update-addon' }> | undefined {
  const { skip, wantedImage } = ADDON_SETTINGS[addon];
  const current = workload.reachable ? workload.addons[addon] : undefined;
  if (current === undefined || hasAnnotation(owner, skip)) return undefined;
  const image = wantedImage(current, owner.spec);
  return image === current ? undefined : { step: 'update-addon', addon, image };
}

export function reportMissingProviderIds(pool: ControlPlanePool): Decision[] {
  const { world, machines } = pool;
  return machines.map((machine) => {
    // A restored backup brings Nodes of its own, which say nothing about this machine.
    const isUnmatched = !world.record.etcd.restore && mayRunUnknownApiServer(pool, machine);
    const node = isUnmatched ? unknownApiServers(world)[0] : nodeOf(world, machine);
    if (!node || machine.nodeName !== undefined || (node.providerId && !isUnmatched)) return undefined;
    const has = node.providerId ? `the provider ID ${node.providerId}, which is not the Machine's` : 'no provider ID';
    const remedy = "Install the cloud controller manager, or correct the kubelet's provider-id.";
    return wait('WaitingForProviderID', `${machine.name} stays, but the Node ${node.name} has ${has}. ${remedy}`, 2000);
  });
}

export function reportUnknownApiServers({ world, machines }: ControlPlanePool): Wait | undefined {
  const unknown = unknownApiServers(world);
  // A joining machine's Node may appear before its Machine refers to it.
  if (unknown.length === 0 || machines.some(isNew)) return undefined;
  const remedy = "Quorate can't update it or stop it. Destroy its host, then delete the Node.";
  return wait('UnknownApiServer', `An API server runs on ${namesOf(unknown)}, which has no Machine. ${remedy}`, 5000);
}
