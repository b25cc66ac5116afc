import { specEndpoints } from '../../../lib/api/control-plane.ts';
import { isKubeadm } from '../../../lib/api/kubeadm-control-plane.ts';
import { kubernetesVersion } from '../../../lib/api/versions.ts';
import { sameEndpoints } from '../../../lib/etcd/endpoints.ts';
import type { Member } from '../../observe/world.ts';
import { controlPlaneRoster } from '../control-plane/roster.ts';
import { wait, type Verdict } from '../decision.ts';
import { healthyVotersOf, votersOf } from '../shared/quorum.ts';
import { isHealthy, type Roster } from '../shared/roster.ts';
import { careOf, isKeeper, NEAR_QUOTA, quotaOf } from './keeper.ts';
import { ownBackups } from './shelf.ts';

const MIB = 1024 ** 2;
export const REST_MS = 10 * 60_000;
// A member that is being defragmented answers nothing. One that answers after this long is not, and its task was lost.
const START_MS = 30_000;
const GIVE_UP_MS = 15 * 60_000;

/** Nothing else happens meanwhile, so that no rollout overlaps with it, and the silent member is not taken for dead. */
export function defragmenting({ world, scope, hosts, now }: Roster): Verdict {
  const { busy } = world.record[scope].space ?? {};
  if (!busy) return undefined;
  const host = hosts.find(({ member }) => member?.id === busy.member);
  const end = busy.since + (host?.member?.healthy ? START_MS : GIVE_UP_MS);
  if (now >= end) return { step: 'end-defragmentation' };
  return wait('Defragmenting', `Member ${busy.member} is being defragmented.`, Math.min(2000, end - now));
}

/** For a cluster that has nothing else to do. */
export function defragment(roster: Roster): Verdict {
  const { world, scope, now } = roster;
  const { enabled = true, minFreePercent = 50, minFreeMiB = 100 } = careOf(world).defragmentation ?? {};
  // With one member the API stalls meanwhile. etcd uses free space again, so by default that waits until the quota is near.
  const isWelcome = votersOf(world.membership).length > 1 || careOf(world).defragmentation !== undefined;
  const minBytes = isWelcome ? 0 : NEAR_QUOTA * quotaOf(world);
  const pays = ({ id, data }: Member): boolean => {
    if (!data || now < (world.record[scope].space?.last[id]?.at ?? -Infinity) + REST_MS) return false;
    const free = data.sizeBytes - data.usedBytes;
    return data.sizeBytes >= minBytes && free >= minFreeMiB * MIB && 100 * free >= minFreePercent * data.sizeBytes;
  };
  const due = enabled && isKeeper(roster) ? healthyVotersOf(world.membership).filter(pays) : [];
  return due.length > 0 && isControlPlaneStill(roster) ? defragmentNext(roster, due) : undefined;
}

/** Followers first. The leader hands over before its turn, if any other can lead. */
export function defragmentNext({ world, hosts }: Roster, due: Member[], compactTo?: number): Verdict {
  if (ownBackups(world).some(({ status }) => status?.phase === 'Running')) return undefined;
  const member = due.find(({ leader }) => !leader) ?? due[0];
  if (!member) return undefined;
  const machine = hosts.find((host) => host.member === member)?.name;
  const to = hosts.flatMap((host) => {
    const canLead = host.member?.healthy && !host.member.learner && !host.deleting && !host.outdated;
    return canLead && host.member && host.member !== member ? host.member.id : [];
  });
  if (member.leader && to.length > 0) return { step: 'move-leader', from: member.id, to, machine };
  return { step: 'start-defragmentation', member: member.id, machine, revision: member.data?.revision ?? 0, compactTo };
}

function isControlPlaneStill({ world, scope, now }: Roster): boolean {
  const owner = world.controlPlane;
  if (scope === 'controlPlane' || !owner) return true;
  const { hosts, replicas } = controlPlaneRoster({ world, scope: 'controlPlane', owner, now });
  const isCurrent = ({ outdated, version }: (typeof hosts)[number]): boolean =>
    isKubeadm(owner) ? version === kubernetesVersion(owner.spec.version) : !outdated;
  return (
    !world.record.controlPlane.pending &&
    sameEndpoints(specEndpoints(owner.spec), world.record.etcd.endpoints) &&
    hosts.length === replicas &&
    hosts.every((host) => isHealthy(host) && !host.deleting && isCurrent(host))
  );
}
