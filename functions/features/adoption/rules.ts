import { withEndpoints, type ControlPlane } from '../../../lib/api/control-plane.ts';
import { etcdEndpointsOf } from '../../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION, secretName, type SecretPurpose } from '../../../lib/api/names.ts';
import { controlPlaneRevision, etcdRevision } from '../../../lib/api/revision.ts';
import { canFollow, etcdVersion } from '../../../lib/api/versions.ts';
import { normalizeEndpoints } from '../../../lib/etcd/endpoints.ts';
import { memberVersions, versionChangeErrors } from '../../admission/validation/versions.ts';
import { namesOf, wait, type Decision, type Wait } from '../../model/decision.ts';
import { hasDeadline } from '../../model/drift.ts';
import type { EtcdPool } from '../../model/etcd-pool.ts';
import { isAdopting, runsMembers } from '../../model/etcd.ts';
import { hasForwarder, lastAcknowledgedList, unacknowledgedMachines } from '../../model/forwarders.ts';
import { memberAt, votersOf } from '../../model/members.ts';
import { waitForQuorum } from '../../model/outage.ts';
import type { MachineState, Pool } from '../../model/pool.ts';
import type { AdoptedAnnotations } from '../../model/step.ts';
import {
  CONTROL_PLANE_SECRETS,
  ETCD_SECRETS,
  type MachineFacts,
  type SecretFacts,
  type World,
} from '../../model/world.ts';

/** Taking over an etcd, Machines and Secrets that were here before the object that is to manage them. */

// No spec has this hash, so a machine that is given it is outdated.
const NO_REVISION = 'unmatched';

/** Until a person has confirmed the cluster ID of an etcd that runs already, Quorate writes nothing but status. */
export function awaitConfirmation(pool: EtcdPool): Wait | undefined {
  const { world, owner } = pool;
  if (!owner.spec.adopt || !isAdopting(world)) return undefined;
  const { clusterId, hasQuorum } = world.etcd;
  const { authoritySecretRef, clusterID: confirmed } = owner.spec.adopt;
  if (world.adoptedCaProblem !== undefined) {
    const message = `The Secret ${authoritySecretRef.name} can't be used: ${world.adoptedCaProblem}.`;
    return wait('SecretInvalid', message, 2000);
  }
  if (!hasQuorum) return waitForQuorum(world, 'etcd has to be recovered by hand before it can be adopted');
  const obstacle = obstacleToAdoption(pool);
  if (confirmed === clusterId && obstacle === undefined) return undefined;
  const mismatch = confirmed !== undefined && confirmed !== clusterId ? `, not ${confirmed}` : '';
  const next = obstacle ?? `To take it over, set spec.adopt.clusterID to ${clusterId}.`;
  const message = `This etcd has the cluster ID ${clusterId}${mismatch}. ${describePlan(pool)} ${next}`;
  return wait('AwaitingConfirmation', message, 2000);
}

function obstacleToAdoption({ world, owner, machines, membersWithoutMachine }: EtcdPool): string | undefined {
  const { members } = world.etcd;
  const controlled = machines.filter((machine) => machine.controlled && !machine.ours);
  if (controlled.length > 0) return `First orphan ${namesOf(controlled)}, which another controller still owns.`;
  const unaddressed = machines.filter(({ addresses }) => addresses.length === 0);
  if (unaddressed.length > 0) return `First ${namesOf(unaddressed)} must show an address, or be deleted.`;
  // Such a Machine would seem to have no member, and would be destroyed while its member still votes.
  const unmatched = membersWithoutMachine.length > 0 ? machines.filter(({ member }) => !member) : [];
  if (unmatched.length > 0)
    return `First each member's peer URL must be an address of its Machine. No member is at an address of ${namesOf(unmatched)}.`;
  const version = members.find((each) => each.version && !canFollow(each.version, owner.spec.version))?.version;
  if (version !== undefined)
    return `First set spec.version to the minor version that runs, ${version}, or to the next.`;
  const [tooEarly] = versionChangeErrors('etcd', 'spec.version', { to: owner.spec.version }, memberVersions(members));
  if (tooEarly) return `First correct spec.version, which ${tooEarly.advice}`;
  // Behind another name, such as a load balancer's, Quorate could not tell which members an API server needs.
  const given = [etcdEndpointsOf(world.controlPlane), ...world.machines.controlPlane.map((each) => each.etcdEndpoints)];
  const used = given.flatMap((etcdEndpoints = []) => (hasForwarder({ etcdEndpoints }) ? [] : etcdEndpoints));
  const alias = used.find((endpoint) => !members.some((member) => member.endpoint === endpoint));
  return alias && `First give the API servers the members' own client URLs. ${alias} is not one of them.`;
}

function describePlan(pool: EtcdPool): string {
  const { machines, membersWithoutMachine: unmatched, revision, replicas, world } = pool;
  const wouldStay = (machine: MachineState): boolean =>
    (machine.revision ?? annotationsFor(pool, machine).revision) === revision &&
    !machine.drift.includes('restart') &&
    !hasDeadline(machine.drift);
  const kept = machines.filter((machine) => machine.member && wouldStay(machine));
  const replaced = machines.filter((machine) => !kept.includes(machine));
  const voters = votersOf(world.etcd).length;
  const plans = [
    kept.length > 0 && `adopt ${namesOf(kept)} as they are`,
    replaced.length > 0 &&
      `adopt and then replace ${namesOf(replaced)}, which differ from the spec or are due for renewal`,
    unmatched.length > 0 &&
      `replace the members that have no Machine (${unmatched.map(({ member }) => member.endpoint).join(', ')})`,
    voters !== replicas && `go from ${voters} to ${replicas} members`,
  ];
  return `Quorate would ${plans.filter(Boolean).join(', and ')}.`;
}

/** New machines get the CA from the cluster's own Secret. */
export function copyAdoptedCa({ world }: EtcdPool): Decision {
  if (!isAdopting(world) || world.secrets['managed-etcd']) return undefined;
  return { step: 'copy-etcd-authority', secret: secretName(world.key.name, 'managed-etcd') };
}

/** Adopts Machines that have no controller, one at a time. While there is one that it can't adopt, Quorate does nothing. */
export function adoptMachines(pool: Pool): Decision {
  const { world, scope, owner } = pool;
  const foreign = world.machines[scope].filter((machine) => !machine.ours);
  if (foreign.length === 0) return undefined;
  const obstacle = owner.kind === 'ControlPlane' && obstacleToAdopting(world, owner, foreign.filter(isAdoptable));
  if (obstacle) return obstacle;
  const next = foreign.find((machine) => (machine.orphaned || isAdoptable(machine)) && !machine.paused);
  if (next)
    return {
      step: 'adopt-machine',
      machine: next.name,
      stamps: next.orphaned ? undefined : annotationsFor(pool, next),
    };
  const remedy = `It adopts Machines that have no controller and are not paused${scope === 'etcd' ? ', if it has spec.adopt' : ''}.`;
  return wait(
    'ForeignMachines',
    `This ${owner.kind} is not the controller of ${namesOf(foreign)}, so it changes nothing. ${remedy}`,
  );
}

const isAdoptable = ({ adoption, controlled }: MachineFacts): boolean => adoption !== undefined && !controlled;

function obstacleToAdopting(world: World, owner: ControlPlane, machines: MachineFacts[]): Wait | undefined {
  // The replacement of such a machine would start without the cluster's data.
  const elsewhere = machines.filter((machine) => usesAnotherEtcd(world, machine));
  if (elsewhere.length > 0) {
    const remedy =
      'Set its spec to the etcd that they use: stacked etcd, their endpoints, or an EtcdCluster that has adopted that etcd.';
    const message = `${namesOf(elsewhere)} may use another etcd than this ${owner.kind}. ${remedy}`;
    return wait('ForeignMachines', message, 2000);
  }
  const distant = machines.find(({ version = '' }) => !canFollow(version, owner.spec.version));
  const remedy = 'Set spec.version to that minor version, or to the next.';
  return distant && wait('ForeignMachines', `${distant.name} runs ${distant.version}, so it is not adopted. ${remedy}`);
}

function usesAnotherEtcd(world: World, machine: MachineFacts): boolean {
  const { etcd, controlPlane } = world;
  const { adoption, etcdEndpoints } = machine;
  if (adoption?.stacked === undefined) return false;
  if (etcd.mode === 'stacked') return !adoption.stacked;
  // The stable endpoints name no member, but a forwarder leaves its acknowledgements in the etcd that it leads to.
  if (hasForwarder(machine)) {
    const hasAcknowledged = lastAcknowledgedList(world, machine) || !unacknowledgedMachines(world).includes(machine);
    return etcd.mode !== 'managed' || !hasAcknowledged;
  }
  const known = etcd.mode === 'managed' ? etcd.members.map(({ endpoint }) => endpoint) : etcdEndpointsOf(controlPlane);
  return adoption.stacked || !normalizeEndpoints(known).some((endpoint) => etcdEndpoints?.includes(endpoint));
}

function annotationsFor(pool: Pool, machine: MachineFacts): AdoptedAnnotations {
  const { world, owner } = pool;
  const { adoption, etcdEndpoints, addresses, createdAt } = machine;
  if (owner.kind === 'EtcdCluster') {
    const running = memberAt(world.etcd, addresses)?.version;
    const runsSpec = running === undefined || running === etcdVersion(owner.spec.version);
    return { revision: adoption?.matches && runsSpec ? etcdRevision(owner.spec) : NO_REVISION };
  }
  // Its revision is computed with its own endpoints, which the spec may not have been given yet.
  const spec = runsMembers(pool) ? owner.spec : withEndpoints(owner.spec, etcdEndpoints ?? []);
  const { renewAt = Infinity, expiresAt = 0 } = world.secrets['apiserver-etcd-client'] ?? {};
  const clientCertificateIssuedAt = 2 * renewAt - expiresAt;
  return {
    revision: adoption?.matches ? controlPlaneRevision(spec) : NO_REVISION,
    etcdEndpoints,
    etcdClientExpiresAt: clientCertificateIssuedAt <= createdAt ? expiresAt : undefined,
  };
}

/** The Secrets lost their owner when the Machines did. Nobody else would renew them, or delete them with the cluster. */
export function adoptSecrets(pool: Pool): Decision {
  const { world, scope, owner } = pool;
  const hasAdopted =
    owner.kind === 'EtcdCluster'
      ? owner.spec.adopt !== undefined
      : world.machines[scope].some(({ annotations }) => ANNOTATION.adopted in annotations);
  if (!hasAdopted) return undefined;
  const purposes: readonly SecretPurpose[] =
    scope === 'etcd' ? ETCD_SECRETS : [...CONTROL_PLANE_SECRETS, ...(runsMembers(pool) ? ['etcd' as const] : [])];
  const newOwner = (scope === 'etcd' ? owner : world.cluster)?.metadata.uid;
  const needsAdoption = ({ orphaned, ours, owners, ownedByPreviousController }: SecretFacts): boolean =>
    orphaned ||
    (ownedByPreviousController && !owners.includes(newOwner ?? '')) ||
    // A KubeadmControlPlane makes itself the owner of external etcd's Secrets, but renews none of them.
    (scope === 'etcd' && !ours && owners.every((uid) => uid === world.controlPlane?.metadata.uid));
  const purpose = purposes.find((each) => world.secrets[each] && needsAdoption(world.secrets[each]));
  return purpose && { step: 'adopt-secret', purpose };
}
