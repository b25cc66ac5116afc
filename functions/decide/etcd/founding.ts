import { etcdMode, specEndpoints } from '../../../lib/api/control-plane.ts';
import { isKubeadm } from '../../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { hasAnnotation, isDeleting } from '../../../lib/kube/objects.ts';
import { isReplacing, stampedClusterId } from '../../observe/succession.ts';
import { membersExpired } from '../care/certificates.ts';
import { listOf, wait, type Verdict, type Wait } from '../decision.ts';
import { climb } from '../shared/climb.ts';
import { recordFacts } from '../shared/facts.ts';
import { isEtcdCaInDoubt, isQuorumLost } from '../shared/outage.ts';
import { create } from '../shared/placement.ts';
import { paused } from '../shared/preliminaries.ts';
import { needsRepair, repair, watchOver } from '../shared/repair.ts';
import type { Host } from '../shared/roster.ts';
import { derivedSecret, rootSecret } from '../shared/secrets.ts';
import { usedByWorkers } from '../shared/teardown.ts';
import type { EtcdRoster } from './roster.ts';
import { seedOf } from './seed.ts';

/** Whether there is any sign that this etcd has ever been seen running, and so could hold somebody's data. */
export function mayExist({ world, owner, published }: EtcdRoster): boolean {
  const { record, controlPlane, machines } = world;
  const served = record.controlPlane.initialized || machines.controlPlane.length > 0;
  return (
    record.etcd.clusterId !== undefined ||
    stampedClusterId(world) !== undefined ||
    (owner.spec.adopt !== undefined && !isReplacing(world)) ||
    published.length > 0 ||
    (served && controlPlane?.spec.etcdClusterRef !== undefined && !isReplacing(world))
  );
}

export function unused({ world: { controlPlane } }: EtcdRoster): Wait | undefined {
  if (!controlPlane || etcdMode(controlPlane.spec) !== 'stacked') return undefined;
  return wait('Unused', `ControlPlane ${controlPlane.metadata.name} has stacked etcd: it lacks spec.etcdClusterRef.`);
}

export function usedByControlPlane(roster: EtcdRoster): Wait | undefined {
  const { cluster, controlPlane, machines } = roster.world;
  if (!controlPlane) return usedByStrangers(roster);
  // It may have gone back to calling this someone else's etcd.
  const dials = specEndpoints(controlPlane.spec).some((endpoint) => roster.published.includes(endpoint));
  if (!controlPlane.spec.etcdClusterRef && !dials) return undefined;
  const clusterGoes = cluster !== undefined && isDeleting(cluster);
  // It keeps its machines for as long as the Cluster has any others, etcd's included.
  if (isKubeadm(controlPlane) && (clusterGoes || isDeleting(controlPlane))) {
    const frozen = wait('WaitingForControlPlane', `KubeadmControlPlane ${controlPlane.metadata.name} is paused.`);
    return paused({ ...roster, scope: 'controlPlane', owner: controlPlane }) ? frozen : usedByWorkers(roster);
  }
  if (machines.controlPlane.length === 0 && !clusterGoes) return undefined;
  return wait('WaitingForControlPlane', `etcd goes last, after ${controlPlane.kind} ${controlPlane.metadata.name}.`);
}

/** API servers that were left running, or that a control plane which Quorate doesn't see has made. */
function usedByStrangers({ world: { cluster, machines }, published }: EtcdRoster): Wait | undefined {
  const users = machines.controlPlane.filter(
    ({ deleting, etcdEndpoints = published }) => !deleting && etcdEndpoints.some((each) => published.includes(each)),
  );
  if (users.length === 0 || !cluster || isDeleting(cluster)) return undefined;
  const remedy = 'Delete them, or set spec.deletionPolicy to Orphan to leave etcd running.';
  return wait('WaitingForControlPlane', `${listOf(users)} may still use this etcd. ${remedy}`);
}

/** The cluster ID is kept twice, so that losing the record can't lead to a second bootstrap. */
export function rememberEtcd(roster: EtcdRoster): Verdict {
  const { world, owner, hosts, published, now } = roster;
  const { quorate, clusterId: seen } = world.membership;
  const stamped = stampedClusterId(world);
  const clusterId = world.record.etcd.clusterId ?? stamped ?? (quorate ? seen : undefined);
  const founder = world.record.etcd.founder ?? hosts.findLast((host) => host.founder)?.name;
  const endpoints = quorate ? published : world.record.etcd.endpoints;
  // A restore that is called off leaves the ID as it was, and its first machine still noted.
  const isNoted = clusterId === stamped && !hasAnnotation(owner, ANNOTATION.startingOn);
  const stamp: Verdict = clusterId && !isNoted ? { step: 'stamp-cluster-id', clusterId } : undefined;
  const needsRestore = clusterId !== undefined && !quorate && (isQuorumLost(world) || membersExpired(roster));
  const noQuorumSince = needsRestore ? (world.record.etcd.noQuorumSince ?? now) : undefined;
  return recordFacts(roster, { clusterId, founder, endpoints, noQuorumSince, inherited: inheritedBy(roster) }) ?? stamp;
}

/** Settled once, at the take-over or when a lost record is rebuilt. From then on the list only shrinks. */
function inheritedBy({ world, owner, hosts, strays }: EtcdRoster): string[] | undefined {
  const { inherited, restore } = world.record.etcd;
  if (!world.membership.quorate) return inherited;
  if (inherited) return inherited.filter((id) => strays.some(({ member }) => member.id === id));
  const addressed = hosts.every((host) => host.addresses.length > 0 || host.providerId === undefined);
  return owner.spec.adopt && addressed && !restore ? strays.map(({ member }) => member.id) : undefined;
}

export function secrets(roster: EtcdRoster): Verdict {
  const root = rootSecret(
    roster,
    'managed-etcd',
    mayExist(roster) || roster.hosts.length > 0 || isReplacing(roster.world),
  );
  // What the API servers have may work, and what would be made from this CA may not.
  if (root || distrustsCa(roster)) return root;
  return derivedSecret(roster, 'etcd') ?? derivedSecret(roster, 'apiserver-etcd-client');
}

/** While the CA in the Secret is not the members', no member proves a quorum, so nothing changes but for a restore that a person asks for. */
export const distrustsCa = (roster: EtcdRoster): boolean => mayExist(roster) && isEtcdCaInDoubt(roster.world);

/** One machine starts the cluster. Another gets to try only when that one has been destroyed without ever answering. */
export function found(roster: EtcdRoster): Verdict {
  if (mayExist(roster)) return undefined;
  if (roster.hosts.length === 0) {
    const seed = seedOf(roster);
    if (seed && 'wait' in seed) return seed;
    return create(roster, (plan) => ({ step: 'create-etcd-machine', ...plan, start: 'found', seed }));
  }
  const giveUp = (host: Host): Verdict => {
    const { name: machine, uid } = host;
    if (host.deleting) return host.hooked ? { step: 'release-machine', machine } : undefined;
    if (!host.founder) return undefined;
    if (host.outdated) return { step: 'delete-machine', machine, uid, because: 'it is outdated and never came up' };
    return needsRepair(host) ? repair(roster, host) : undefined;
  };
  return climb(roster, [({ hosts }) => hosts.map(giveUp), ({ hosts }) => hosts.map((host) => watchOver(roster, host))]);
}
