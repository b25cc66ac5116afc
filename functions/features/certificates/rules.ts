import { wait, type Wait } from '../../model/decision.ts';
import { keepsQuorumWithout, votersOf } from '../../model/members.ts';
import type { Pool } from '../../model/pool.ts';

/** Certificates are renewed by replacing machines, as `model/drift.ts` says. This is for when that has come too late. */

/** No new member could join members whose certificates have expired, so a rollout can't renew them. */
export function stopIfExpired({ world: { etcd, workload }, scope }: Pool): Wait | undefined {
  const expired = votersOf(etcd).find((member) => member.expired);
  // If they expired during a rollout, there may be enough new members to finish it.
  const isStuck = expired !== undefined && !keepsQuorumWithout(etcd, expired);
  if (scope === 'etcd') {
    const remedy = 'An EtcdRestore from one of these members moves its data to new machines, and loses no write.';
    return isStuck
      ? wait('CertificatesExpired', `The certificates of etcd's members have expired. ${remedy}`)
      : undefined;
  }
  if (!isStuck && (workload.reachable || !workload.expired)) return undefined;
  const remedy = 'Run `kubeadm certs renew all` on each machine, and restart its static Pods.';
  return wait('CertificatesExpired', `The machines' certificates have expired. ${remedy}`, 2000);
}
