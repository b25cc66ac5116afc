import { specEndpoints } from '../../../lib/api/control-plane.ts';
import { secretName } from '../../../lib/api/names.ts';
import { canFollow } from '../../../lib/api/versions.ts';
import { onMembers, versionChangeFaults } from '../../admission/versions.ts';
import { isAdopting } from '../../observe/adoption.ts';
import { isDueForRenewal } from '../care/certificates.ts';
import { listOf, wait, type Verdict, type Wait } from '../decision.ts';
import { stampsFor } from '../shared/adoption.ts';
import { withoutQuorum } from '../shared/outage.ts';
import { votersOf } from '../shared/quorum.ts';
import { isOutdated, type Host } from '../shared/roster.ts';
import type { EtcdRoster } from './roster.ts';

/** Until a person has confirmed the ID of an etcd that runs already, Quorate writes nothing but status. */
export function awaitConfirmation(roster: EtcdRoster): Wait | undefined {
  const { world, owner } = roster;
  if (!owner.spec.adopt || !isAdopting(world)) return undefined;
  const { clusterId, quorate } = world.membership;
  const { authoritySecretRef, clusterID: confirmed } = owner.spec.adopt;
  if (world.adoptionFault !== undefined)
    return wait('SecretInvalid', `The Secret ${authoritySecretRef.name} can't be used: ${world.adoptionFault}.`, 2000);
  if (!quorate) return withoutQuorum(world, 'etcd has to be recovered by hand before it can be adopted');
  const obstacle = obstacleToAdoption(roster);
  if (confirmed === clusterId && obstacle === undefined) return undefined;
  const mismatch = confirmed !== undefined && confirmed !== clusterId ? `, not ${confirmed}` : '';
  const next = obstacle ?? `To take it over, set spec.adopt.clusterID to ${clusterId}.`;
  return wait(
    'AwaitingConfirmation',
    `This etcd has the cluster ID ${clusterId}${mismatch}. ${intentions(roster)} ${next}`,
    2000,
  );
}

function obstacleToAdoption({ world, owner, hosts, strays }: EtcdRoster): string | undefined {
  const { membership, controlPlane, machines } = world;
  const controlled = hosts.filter((host) => host.controlled && !host.ours);
  if (controlled.length > 0) return `First orphan ${listOf(controlled)}: another controller still has them.`;
  const unaddressed = hosts.filter((host) => host.addresses.length === 0);
  if (unaddressed.length > 0) return `First ${listOf(unaddressed)} must show an address, or be deleted.`;
  // Such a Machine would be taken for a spare, and destroyed with its member.
  const unmatched = strays.length > 0 ? hosts.filter((host) => !host.member) : [];
  if (unmatched.length > 0)
    return `First each member's peer URL must be an address of its Machine: none is of ${listOf(unmatched)}.`;
  const [version] = membership.members.flatMap(({ version }) =>
    version && !canFollow(version, owner.spec.version) ? version : [],
  );
  if (version !== undefined)
    return `First set spec.version to the minor version that runs, ${version}, or to the next.`;
  const running = onMembers(membership.members);
  const [tooEarly] = versionChangeFaults('etcd', 'spec.version', { to: owner.spec.version }, running);
  if (tooEarly) return `First correct spec.version, which ${tooEarly.advice}`;
  // Under another name, such as a load balancer's, Quorate could not tell which members an API server needs.
  const used = [
    ...(controlPlane ? specEndpoints(controlPlane.spec) : []),
    ...machines.controlPlane.flatMap((each) => each.etcdEndpoints ?? []),
  ];
  const alias = used.find((endpoint) => !membership.members.some((member) => member.endpoint === endpoint));
  return alias && `First give the API servers the members' own client URLs: ${alias} is none.`;
}

function intentions(roster: EtcdRoster): string {
  const { hosts, strays, revision, replicas, world } = roster;
  const isKept = (host: Host): boolean =>
    !isOutdated(roster, { ...host, revision: host.revision ?? stampsFor(roster, host).revision }, revision) &&
    !isDueForRenewal(roster, host, host.expiresAt);
  const kept = hosts.filter((host) => host.member && isKept(host));
  const replaced = hosts.filter((host) => !kept.includes(host));
  const voters = votersOf(world.membership).length;
  const plans = [
    kept.length > 0 && `adopt ${listOf(kept)} as they are`,
    replaced.length > 0 &&
      `adopt and then replace ${listOf(replaced)}, which differ from the spec or are due for renewal`,
    strays.length > 0 &&
      `replace the members that have no Machine (${strays.map(({ member }) => member.endpoint).join(', ')})`,
    voters !== replicas && `go from ${voters} to ${replicas} members`,
  ];
  return `Quorate would ${plans.filter(Boolean).join(', and ')}.`;
}

/** Machines get the CA from the cluster's own Secret. */
export function copyAuthority({ world }: EtcdRoster): Verdict {
  if (!isAdopting(world) || world.secrets['managed-etcd']) return undefined;
  return { step: 'copy-etcd-authority', secret: secretName(world.key.name, 'managed-etcd') };
}
