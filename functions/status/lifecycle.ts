import type { ControlPlaneStatus } from '../../lib/api/control-plane.ts';
import { secretName, type SecretPurpose } from '../../lib/api/names.ts';
import { isDeleting, timestamp } from '../../lib/kube/objects.ts';
import { describeProblem } from '../features/machines/rules.ts';
import { needsRepair } from '../features/repair/policy.ts';
import type { ControlPlanePool } from '../model/api-server-pool.ts';
import { simpleCondition, type ConditionState } from '../model/conditions.ts';
import { namesOf } from '../model/decision.ts';
import { lacksEtcdCa } from '../model/workload-ca.ts';
import { etcdAvailable } from './availability.ts';

/** The conditions that Cluster API's contract recommends for a control plane, with a KubeadmControlPlane's reasons. */
export function lifecycleConditions(pool: ControlPlanePool): ConditionState[] {
  const { world, machines, replicas } = pool;
  const outdated = machines.filter((machine) => machine.outdated);
  const rolling = outdated.length > 0 ? `Outdated: ${namesOf(outdated)}.` : undefined;
  const upToDate = (type: string, otherwise: string): ConditionState => ({
    type,
    holds: !rolling,
    reason: rolling ? otherwise : 'UpToDate',
    message: rolling,
  });
  return [
    upToDate('MachinesUpToDate', 'NotUpToDate'),
    upToDate('MachinesSpecUpToDate', 'RollingUpdateInProgress'),
    simpleCondition('RollingOut', rolling !== undefined, rolling),
    simpleCondition('ScalingUp', machines.length < replicas),
    simpleCondition('ScalingDown', machines.length > replicas),
    remediating(pool),
    deleting(pool),
    certificatesAvailable(pool),
    // Quorate never asks an etcd that it does not manage.
    ...(world.etcd.mode === 'unmanaged' ? [] : [{ ...etcdAvailable(world), type: 'EtcdClusterAvailable' }]),
  ];
}

/** It holds from when a machine counts as dead, or is marked for remediation, until that Machine is gone. */
function remediating({ world, machines }: ControlPlanePool): ConditionState {
  const last = world.record.controlPlane.lastRepair?.machine;
  const messages = machines.flatMap((machine) => {
    if (machine.deleting && machine.name === last) return `${machine.name} is being deleted.`;
    return needsRepair(machine) ? `${describeProblem(machine)}.` : [];
  });
  return simpleCondition('Remediating', messages.length > 0, messages.join(' '));
}

function deleting({ world, owner, machines }: ControlPlanePool): ConditionState {
  if (!isDeleting(owner)) return simpleCondition('Deleting', false);
  const state = (reason: string, message?: string): ConditionState => ({
    type: 'Deleting',
    holds: true,
    reason,
    message,
  });
  if (machines.length === 0) return state('DeletionCompleted');
  if (owner.spec.deletionPolicy !== 'Orphan' && world.workerObjects.length > 0)
    return state('WaitingForWorkersDeletion', 'Worker nodes have to be deleted first.');
  return state('WaitingForMachineDeletion', `Waiting for ${namesOf(machines)}.`);
}

function certificatesAvailable({ world }: ControlPlanePool): ConditionState {
  const type = 'CertificatesAvailable';
  const ofEtcd: SecretPurpose[] =
    world.etcd.mode === 'stacked' ? (lacksEtcdCa(world) ? [] : ['etcd']) : ['etcd', 'apiserver-etcd-client'];
  const lacking = (['ca', 'sa', 'proxy', ...ofEtcd] satisfies SecretPurpose[])
    .filter((purpose) => world.secrets[purpose] === undefined || world.secrets[purpose].problem !== undefined)
    .map((purpose) => secretName(world.key.name, purpose));
  if (lacking.length === 0) return { type, holds: true, reason: 'Available' };
  return {
    type,
    holds: false,
    reason: 'NotAvailable',
    message: `These Secrets are missing or unusable: ${lacking.join(', ')}.`,
  };
}

export function lastRemediation({ world }: ControlPlanePool): ControlPlaneStatus['lastRemediation'] {
  const last = world.record.controlPlane.lastRepair;
  return last?.machine === undefined
    ? undefined
    : { machine: last.machine, time: timestamp(last.at), retryCount: last.retries };
}
