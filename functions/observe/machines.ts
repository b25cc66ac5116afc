import { MACHINES, UP_TO_DATE, WORKER_GROUPS, type Machine, type MachineAddress } from '../../lib/api/cluster-api.ts';
import { numberOf } from '../../lib/api/machine-names.ts';
import { ANNOTATION, LABEL } from '../../lib/api/names.ts';
import { memoizeByIdentity } from '../../lib/cache/memoize.ts';
import { normalizeEndpoints } from '../../lib/etcd/endpoints.ts';
import { emptyIfNotInstalled, type KubeApi, type Selection } from '../../lib/kube/api.ts';
import { findCondition, isDeleting, type KubeObject } from '../../lib/kube/objects.ts';
import {
  isArriving,
  managedControlPlane,
  type MachineFacts,
  type MachineOwner,
  type Scope,
  type World,
} from '../model/world.ts';
import { compareWithSpec } from './adoption.ts';
import { withProvidersAddresses } from './infrastructure.ts';
import { configuredEndpoints } from './kubeadm-machines.ts';
import { missingParts } from './missing-parts.ts';

type Owners = Pick<World, 'key' | 'cluster' | 'controlPlane' | 'etcdCluster' | 'maintenance'>;

export async function observeMachines(
  kube: KubeApi,
  owners: Owners,
): Promise<Pick<World, 'machines' | 'workerObjects' | 'workerVersions' | 'missingParts'>> {
  const { key, cluster, controlPlane, etcdCluster } = owners;
  const selection = { namespace: key.namespace, labelSelector: `${LABEL.clusterName}=${key.name}` };
  const tearingDown = [cluster, controlPlane].some((object) => object && isDeleting(object));
  const [all, groups] = await Promise.all([
    kube.list(MACHINES, selection),
    tearingDown ? workerGroups(kube, selection) : [],
  ]);
  const {
    etcd = [],
    controlPlane: servers = [],
    worker: workers = [],
  } = Object.groupBy(all, (each) => roleOf(each, owners));
  const withConfig = async (machine: Machine): Promise<MachineFacts> => ({
    ...describeMachine(machine, controlPlane),
    etcdEndpoints: await configuredEndpoints(kube, machine),
  });
  // Another controller's Machines have their etcd endpoints only in their KubeadmConfigs. Without a known control plane,
  // those matter only when etcd is to be deleted.
  const managed = managedControlPlane(owners);
  const needsConfigs = controlPlane ? !managed && !owners.maintenance : etcdCluster && isDeleting(etcdCluster);
  const described = await (needsConfigs ? Promise.all(servers.map(withConfig)) : describeAll(kube, servers, managed));
  const addressed = await Promise.all(etcd.map((machine) => withProvidersAddresses(kube, machine)));
  return {
    machines: {
      etcd: (await describeAll(kube, addressed, etcdCluster)).sort(oldestFirst),
      controlPlane: described.sort(oldestFirst),
    },
    workerObjects: [...groups, ...workers].map(({ kind, metadata }) => `${kind}/${metadata.name}`),
    workerVersions: Object.fromEntries(workers.map(({ metadata, spec }) => [metadata.name, spec.version])),
    missingParts: [controlPlane, etcdCluster].some(isArriving)
      ? await missingParts(kube, [...etcd, ...servers])
      : undefined,
  };
}

/** A move or a copy resets `creationTimestamp`, by which a restart and a renewal tell which machines are old. */
export function withFirstCreationTimes(machines: World['machines'], record: World['record']): World['machines'] {
  const dated = (scope: Scope): MachineFacts[] =>
    machines[scope].map((machine) => {
      const createdAt = record[scope].timers[machine.name]?.createdAt ?? Infinity;
      return createdAt < machine.createdAt ? { ...machine, createdAt } : machine;
    });
  return { etcd: dated('etcd'), controlPlane: dated('controlPlane') };
}

/** A Machine's controller counts for more than its labels, which anyone may have changed. */
function roleOf(machine: Machine, { controlPlane, etcdCluster }: Owners): Scope | 'worker' {
  const { labels = {} } = machine.metadata;
  if (isControlledBy(machine, etcdCluster)) return 'etcd';
  if (isControlledBy(machine, controlPlane)) return 'controlPlane';
  if (LABEL.etcdCluster in labels || (etcdCluster && LABEL.etcdadmCluster in labels)) return 'etcd';
  return LABEL.controlPlane in labels ? 'controlPlane' : 'worker';
}

/** It compares names, because UIDs change in a move. */
function isControlledBy({ metadata }: Machine, owner: KubeObject | undefined): boolean {
  const controller = metadata.ownerReferences?.find((reference) => reference.controller);
  return owner !== undefined && controller?.kind === owner.kind && controller.name === owner.metadata.name;
}

async function describeAll(
  kube: KubeApi,
  machines: Machine[],
  owner: MachineOwner | undefined,
): Promise<MachineFacts[]> {
  const described: MachineFacts[] = [];
  for (const machine of machines) {
    const facts = describeMachine(machine, owner);
    // An EtcdCluster adopts Machines only if it has `spec.adopt`.
    const mayAdopt = owner && !facts.ours && !facts.orphaned && (owner.kind !== 'EtcdCluster' || owner.spec.adopt);
    described.push(mayAdopt ? { ...facts, ...(await compareWithSpec(kube, machine, owner)) } : facts);
  }
  return described;
}

function oldestFirst(a: MachineFacts, b: MachineFacts): number {
  return numberOf(a) - numberOf(b) || a.createdAt - b.createdAt;
}

async function workerGroups(kube: KubeApi, selection: Selection): Promise<KubeObject[]> {
  const lists = WORKER_GROUPS.map((resource) => kube.list(resource, selection).catch(emptyIfNotInstalled));
  return (await Promise.all(lists)).flat();
}

const PRE_TERMINATE = 'pre-terminate.delete.hook.machine.cluster.x-k8s.io';

// Internal addresses come first, because a new machine finds its etcd member by the addresses of its own interfaces.
const ADDRESS_ORDER: MachineAddress['type'][] = ['InternalIP', 'ExternalIP', 'InternalDNS', 'ExternalDNS', 'Hostname'];

export function describeMachine(machine: Machine, owner: KubeObject | undefined): MachineFacts {
  const facts = describeAsOurs(machine);
  return isControlledBy(machine, owner)
    ? facts
    : { ...facts, ours: false, orphaned: !facts.controlled && isMadeBy(machine, owner) };
}

function isMadeBy({ metadata: { labels = {}, annotations = {} } }: Machine, owner: KubeObject | undefined): boolean {
  const maker = labels[LABEL.etcdCluster] ?? labels[LABEL.controlPlaneName];
  return owner !== undefined && maker === owner.metadata.name && ANNOTATION.revision in annotations;
}

const describeAsOurs = memoizeByIdentity((machine: Machine): MachineFacts => {
  const { metadata, spec, status } = machine;
  const { labels = {}, annotations = {} } = metadata;
  const isFalse = (type: string): boolean => findCondition(machine, type)?.status === 'False';
  const unready = ['BootstrapConfigReady', 'InfrastructureReady']
    .filter(isFalse)
    .map((type) => findCondition(machine, type));
  // Metal3 calls a machine that runs unready for as long as it has no Node, which for an etcd machine is for ever.
  const onlyLacksNode =
    LABEL.etcdCluster in labels && /\bNode\b/.test(findCondition(machine, 'InfrastructureReady')?.message ?? '');
  const endpoints = annotations[ANNOTATION.etcdEndpoints];
  return {
    name: metadata.name,
    uid: metadata.uid ?? '',
    createdAt: Date.parse(metadata.creationTimestamp ?? ''),
    resourceVersion: metadata.resourceVersion,
    generation: metadata.generation,
    ours: true,
    controlled: metadata.ownerReferences?.some((reference) => reference.controller) ?? false,
    paused: ANNOTATION.paused in annotations,
    deleting: isDeleting(machine),
    drained: isDeleting(machine) && findCondition(machine, 'Deleting')?.reason === 'WaitingForPreTerminateHook',
    hasHook: ANNOTATION.memberHook in annotations,
    hasOtherHooks: Object.keys(annotations).some(
      (key) => key.startsWith(PRE_TERMINATE) && key !== ANNOTATION.memberHook,
    ),
    isFirst: ANNOTATION.founder in annotations,
    retiring: LABEL.retiring in labels,
    deleteFirst: ANNOTATION.deleteMachine in annotations,
    remediationRequested:
      ANNOTATION.remediateMachine in annotations || (isFalse('HealthCheckSucceeded') && isFalse('OwnerRemediated')),
    reportedUnready: (findCondition(machine, 'Ready')?.status ?? 'True') !== 'True',
    reportedUnavailable: (findCondition(machine, 'Available')?.status ?? 'True') !== 'True',
    markedUpToDate: findCondition(machine, UP_TO_DATE) && !isFalse(UP_TO_DATE),
    revision: annotations[ANNOTATION.revision],
    rolloutAfter: annotations[ANNOTATION.rolloutAfter],
    madeForRestore: Number(annotations[ANNOTATION.madeForRestore]) || undefined,
    etcdClientExpiresAt: Date.parse(annotations[ANNOTATION.etcdClientExpiry] ?? '') || undefined,
    etcdEndpoints: endpoints ? normalizeEndpoints(endpoints.split(',')) : undefined,
    version: spec.version,
    failureDomain: spec.failureDomain,
    providerId: spec.providerID,
    addresses: ADDRESS_ORDER.flatMap((type) => status?.addresses?.filter((entry) => entry.type === type) ?? []).map(
      (entry) => entry.address,
    ),
    nodeName: status?.nodeRef?.name,
    bootProblem: unready.map((condition) => condition?.message).find(Boolean),
    bootFailed: unready.some((condition) => /fail|(?<!Internal)error/i.test(condition?.reason ?? '')),
    infrastructureDown: isFalse('InfrastructureReady') && !onlyLacksNode,
    conditions: status?.conditions ?? [],
    labels,
    annotations,
    deletion: spec.deletion ?? {},
    readinessGates: spec.readinessGates,
    taints: spec.taints,
  };
});
