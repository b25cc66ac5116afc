import type { ControlPlane } from '../../../lib/api/control-plane.ts';
import { isKubeadm } from '../../../lib/api/kubeadm-control-plane.ts';
import type { Timer } from '../../../lib/api/record.ts';
import type { MachineFacts } from '../../observe/world.ts';
import { wait, type Wait } from '../decision.ts';
import { survivesWithout, votersOf } from '../shared/quorum.ts';
import { timerOf, type Case, type Roster } from '../shared/roster.ts';
import { oldCaExpiry } from './ca-expiry.ts';
import { isKeeper } from './keeper.ts';

/** The earliest of what a machine serves. What can't be read just now is taken from the record. */
export function expiryOf(subject: Case, { name }: MachineFacts, served: (number | undefined)[]): number | undefined {
  const remembered = timerOf(subject, name)?.expiresAt;
  const earliest = Math.min(...served.map((time) => time ?? remembered ?? Infinity));
  return earliest === Infinity ? undefined : earliest;
}

const DAY_MS = 86_400_000;

/** For an API server whose certificate could not be read for a day, kubeadm's lifetime is better than none. */
export function assumedExpiry(
  { owner, now }: Case<ControlPlane>,
  { createdAt }: MachineFacts,
  health: Timer,
): number | undefined {
  if (isKubeadm(owner) || health.state !== 'healthy' || now < health.since + DAY_MS) return undefined;
  return (
    createdAt + DAY_MS * (owner.spec.kubeadmConfigSpec?.clusterConfiguration?.certificateValidityPeriodDays ?? 365)
  );
}

/** Counted from the machine's creation, because kubeadm dates a certificate from the start of its CA. */
export const renewalTime = ({ createdAt }: MachineFacts, expiresAt: number, share = 2 / 3): number =>
  createdAt + (expiresAt - createdAt) * share;

export function isDueForRenewal(
  { world, scope, now }: Case,
  machine: MachineFacts,
  expiresAt = Infinity,
  share?: number,
): boolean {
  const { etcdClientExpiresAt: given = Infinity } = machine;
  // Unless the Secret has a later one, a new machine would be given the same.
  const renewable = (world.secrets['apiserver-etcd-client']?.expiresAt ?? 0) > given;
  const ca = oldCaExpiry(world, scope, machine.name) ?? Infinity;
  return now >= renewalTime(machine, Math.min(expiresAt, ca, renewable ? given : Infinity), share);
}

/** No new member could join these, so a rollout can't renew them. */
export function membersExpired(roster: Roster): Wait | undefined {
  const { world, scope } = roster;
  if (!isKeeper(roster)) return undefined;
  const { membership, workload } = world;
  const expired = votersOf(membership).find((member) => member.expired);
  // If they expired in a handover, the new members may be enough to see it through.
  const stuck = expired !== undefined && !survivesWithout(membership, expired);
  if (scope === 'etcd') {
    const remedy = 'An EtcdRestore from one of these members moves its data to new machines, and loses no write.';
    return stuck
      ? wait('CertificatesExpired', `The certificates of etcd's members have expired. ${remedy}`)
      : undefined;
  }
  if (!stuck && (workload.reachable || !workload.expired)) return undefined;
  const remedy = 'Run `kubeadm certs renew all` on each machine, and restart its static Pods.';
  return wait('CertificatesExpired', `The machines' certificates have expired. ${remedy}`, 2000);
}
