import { wait, type Wait } from '../../model/decision.ts';
import { keepsQuorumWithout, votersOf } from '../../model/members.ts';
import type { Pool } from '../../model/pool.ts';

/** This is for when a renewal has come too late. */

/** No new member could join members whose certificates have expired, so a rollout can't renew them. */
export function stopIfExpired({ world: { etcd, workload }, scope }: Pool): Wait | undefined {
  const expired = votersOf(etcd).find((member) => member.expired);
  // If they expired during a rollout, there may be enough new members to finish it.
  const isStuck = expired !== undefined && !keepsQuorumWithout(etcd, expired);
  if (scope === 'etcd') {
    const restore = 'An EtcdRestore from one of these members moves its data to new machines, and loses no write.';
    const remedy = etcd.messages?.some(({ certificate }) => certificate)
      ? `Quorate has left renewals, which the machines should install within five minutes. If they don't, restore etcd. ${restore}`
      : restore;
    return isStuck
      ? wait('CertificatesExpired', `The certificates of etcd's members have expired. ${remedy}`)
      : undefined;
  }
  if (!isStuck && (workload.reachable || !workload.expired)) return undefined;
  const remedy = 'Run `kubeadm certs renew all` on each machine, and restart its static Pods.';
  return wait('CertificatesExpired', `The machines' certificates have expired. ${remedy}`, 2000);
}
