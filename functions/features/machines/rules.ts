import { machineName, nameFromTemplate } from '../../../lib/api/machine-names.ts';
import { secretName, type SecretPurpose } from '../../../lib/api/names.ts';
import { findCondition, isOwnedBy, timestamp } from '../../../lib/kube/objects.ts';
import type { ControlPlanePool } from '../../model/api-server-pool.ts';
import { pollAfter, wait, type Decision, type Wait } from '../../model/decision.ts';
import { dueRestart, needsUpdate } from '../../model/drift.ts';
import { hasStableSpec } from '../../model/forwarders.ts';
import { nextFailureDomain } from '../../model/placement.ts';
import { isHealthy, isNew, isReady, type MachineState, type ManagedPool, type Pool } from '../../model/pool.ts';
import { awaitMemberList, givesStableEndpoints } from '../../model/stable-endpoints.ts';
import { hasKubeadmHook } from '../../model/stand-in.ts';
import type { InitialData, NewMachine, Step } from '../../model/step.ts';
import { keysUsedBy, trustAnnotation } from '../../model/trust.ts';
import type { MachineFacts } from '../../model/world.ts';

/** Plans the next machine of a pool, and gives that plan to `step`. It waits if no machine can be created. */
export function planMachine(pool: ManagedPool, step: (plan: NewMachine) => Step): Decision {
  const { world, scope, owner, machines, revision } = pool;
  const problem = world.templates[scope]?.problem;
  if (problem) return wait(problem.reason, problem.message, 2000);
  return step({
    ...nextName(pool),
    revision,
    template: owner.spec.machineTemplate.spec.infrastructureRef,
    failureDomain: nextFailureDomain(world, machines),
    rolloutAfter: dueRestart(pool),
    forRestore: world.record.etcd.restore?.number,
    trust: trustAnnotation(world, keysUsedBy(world, scope)),
  });
}

function nextName({ world, scope, owner }: ManagedPool): Pick<NewMachine, 'machine' | 'number'> {
  const { record, machines, workload, etcd } = world;
  const cluster = world.cluster?.metadata ?? world.key;
  const template = owner.kind === 'ControlPlane' ? owner.spec.machineNaming?.template : undefined;
  if (template === undefined)
    return { machine: machineName(cluster, scope === 'etcd' ? 'etcd' : 'cp', record.nextMachine) };
  // After a restore of the management cluster, a Node or a member may have a name whose number the record never saw.
  const named = [...machines.controlPlane, ...etcd.members, ...(workload.reachable ? workload.nodes : [])];
  for (let number = record.nextMachine; ; number++) {
    const machine = nameFromTemplate(template, cluster, owner.metadata.name, number);
    const isTaken = named.some(({ name }) => `${name}.`.startsWith(`${machine}.`));
    if (!isTaken || number > record.nextMachine + named.length) return { machine, number };
  }
}

export function createApiServer(
  pool: ControlPlanePool,
  start: 'init' | 'reinit' | 'join',
  seed?: InitialData,
): Decision {
  return (
    awaitEtcdClientSecrets(pool) ??
    planMachine(pool, (plan) => ({ step: 'create-control-plane-machine', ...plan, start, seed }))
  );
}

/** The EtcdCluster issues these. Only a new machine needs them, so their loss holds up nothing else. */
export function awaitEtcdClientSecrets({ world, owner }: ControlPlanePool): Wait | undefined {
  const isUnusable = (purpose: SecretPurpose): boolean => {
    const secret = world.secrets[purpose];
    return !secret || secret.problem !== undefined || (secret.ours && secret.hasOldCa === true);
  };
  const issuer = owner.spec.etcdClusterRef?.name;
  const purpose = issuer !== undefined && (['etcd', 'apiserver-etcd-client'] as const).find(isUnusable);
  const needsList = issuer !== undefined && (hasStableSpec(world) || givesStableEndpoints(world));
  if (!purpose) return needsList ? awaitMemberList(world) : undefined;
  const name = secretName(world.key.name, purpose);
  return wait(
    'WaitingForEtcd',
    `A new machine needs the Secret ${name}, which EtcdCluster ${issuer} has yet to issue.`,
  );
}

export function deleteStep({ name, uid }: MachineFacts, because: string): Step<'delete-machine'> {
  return { step: 'delete-machine', machine: name, uid, because };
}

/** Destroys machines all at once, without draining them or removing their members, because their etcd is no longer wanted. */
export function destroyAll(machines: readonly MachineFacts[]): Decision {
  const standing = machines.filter((each) => !each.paused && (!each.deleting || each.hasHook || hasKubeadmHook(each)));
  return standing.length > 0 ? { step: 'destroy-machines', machines: standing.map(({ name }) => name) } : undefined;
}

export function describeProblem(machine: MachineState, name = machine.name): string {
  if (isHealthy(machine)) return `${name} is marked for remediation`;
  const what = isNew(machine) ? 'has not come up' : 'is unhealthy';
  return machine.problem === undefined ? `${name} ${what}` : `${name} ${what} (${machine.problem})`;
}

/** A failed boot comes first, so that the progress of another machine doesn't hide it. */
export function reportMachines(pool: Pool): Decision[] {
  const waits = pool.machines.map((machine) => reportMachine(pool, machine));
  return [...waits.filter((each) => each?.wait === 'MachineBootFailed'), ...waits];
}

const LOGS = {
  etcd: 'For its log, run `journalctl -u etcd` on the machine.',
  controlPlane: "kubeadm's log is in /var/log/cloud-init-output.log on the machine, or with Ignition in its journal.",
};

// An adopted etcd's settings for its peers can't be read through its client port.
const PEER_HINT =
  ' (The adopted members must trust the CA in spec.adopt for their peers too, and allow the common name etcd-peer.)';

/** The wait for a machine that is booting, joining, unhealthy or being deleted. */
export function reportMachine({ world, scope, now }: Pool, machine: MachineState): Wait | undefined {
  const { name, deadline, problem } = machine;
  const untilDead = deadline !== undefined && deadline > now ? deadline - now : undefined;
  const poll = Math.min(pollAfter(machine.since, now), untilDead ?? Infinity);
  if (machine.deleting) return wait('MachineDeleting', `${name} is being deleted.`, untilDead);
  if (isHealthy(machine)) return undefined;
  if (['unknown', 'learning'].includes(machine.state) && machine.member?.unknown) {
    const remedy = 'It is not replaced. Repair the network, or delete its Machine.';
    const peers = machine.member.seenByPeers ? 'but its peers can' : "and can't ask its peers about it";
    const what = `Quorate can't reach the etcd member of ${name} (${problem}), ${peers}.`;
    return wait('MemberUnreachable', `${what} ${remedy}`, poll);
  }
  if (!isNew(machine)) {
    const fate = deadline === undefined ? '' : ` It counts as dead from ${timestamp(deadline)}.`;
    return wait('MachineUnhealthy', `${describeProblem(machine)}.${fate}`, poll);
  }
  if (machine.bootFailed)
    return wait(
      'MachineBootFailed',
      `${name} failed to boot: ${machine.bootProblem ?? 'its provider gives no cause.'}`,
      untilDead,
    );
  // A watch event tells when a Machine has a provider ID. An etcd machine may never get one, so its address is polled.
  if (machine.providerId === undefined && (scope !== 'etcd' || machine.addresses.length === 0)) {
    const message = `${name} has not booted yet${problem ? `: ${problem}` : '.'}`;
    return wait('MachineBooting', message, scope === 'etcd' ? Math.max(1000, poll) : untilDead);
  }
  const hint = machine.member?.learner && world.record.etcd.inherited?.length ? PEER_HINT : '';
  return wait(
    'MachineJoining',
    `${name} has not joined yet${problem ? `: ${problem}` : ''}. ${LOGS[scope]}${hint}`,
    poll,
  );
}

const BECOMING_READY_MS = 120_000;

/** A machine that Quorate finds healthy may still not be ready, most often because the cluster has no network plug-in yet. */
export function reportUnreadyMachines({ machines, now }: ControlPlanePool): Wait | undefined {
  const machine = machines.find((each) => !isReady(each));
  if (!machine) return undefined;
  const why = machine.nodeName === undefined ? 'it has no Node' : findCondition({ status: machine }, 'Ready')?.message;
  const message = `${machine.name} serves the API, but its Machine is not ready${why ? `: ${why}` : '.'}`;
  const leftMs = machine.since + BECOMING_READY_MS - now;
  return leftMs > 0 ? wait('MachineJoining', message, leftMs) : wait('MachineNotReady', message);
}

/** `clusterctl move` takes a template along only if the Cluster owns it. */
export function ownTemplate({ world, scope }: Pool): Decision {
  const { infrastructure, problem } = world.templates[scope] ?? {};
  if (problem) return wait(problem.reason, problem.message, 2000);
  // Under a ClusterClass, the template is either the Cluster's already or shared with other clusters.
  if (!infrastructure || !world.cluster || world.cluster.spec?.topology || isOwnedBy(infrastructure, world.cluster))
    return undefined;
  return { step: 'own-template', template: infrastructure.metadata.name };
}

export function updateMetadata({ machines }: Pool): Decision[] {
  return machines
    .filter(({ drift, paused }) => needsUpdate(drift) && !paused)
    .map(({ name }) => ({ step: 'sync-machine', machine: name }));
}
