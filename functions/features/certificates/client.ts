import { isKubeadm } from '../../../lib/api/kubeadm-control-plane.ts';
import { timestamp } from '../../../lib/kube/objects.ts';
import {
  clientReplacementTime,
  machinesAwaitingRenewal,
  MAX_PICK_UP_MS,
  pickUpDeadline,
} from '../../model/client-certificate.ts';
import type { Decision } from '../../model/decision.ts';
import type { Pool } from '../../model/pool.ts';
import type { MachineFacts } from '../../model/world.ts';

/** Renewing the API servers' client certificate for external etcd in place, once the Secret has a later one. */

export function offerClientCertificate({ world }: Pool): Decision {
  const isNeeded = world.clientRenewal?.isOffered === false && machinesAwaitingRenewal(world).length > 0;
  return isNeeded ? { step: 'offer-client-certificate' } : undefined;
}

/** A KubeadmControlPlane has no status for certificates, so its EtcdCluster reports those of its machines. */
export function clientsReportedBy({ world, scope }: Pool): MachineFacts[] {
  return (scope === 'etcd') === isKubeadm(world.controlPlane) ? world.machines.controlPlane : [];
}

export function describeOverdueClient(pool: Pool): string | undefined {
  const machine = machinesAwaitingRenewal(pool.world).find(
    (each) => clientsReportedBy(pool).includes(each) && isOverdue(pool, each),
  );
  return (
    machine &&
    `${machine.name} has not picked up its renewed client certificate for etcd. If it has the timer for that, ` +
      `\`journalctl -u renew-etcd-client\` on the machine says why. Unless that changes, ${fateOf(pool, machine)}.`
  );
}

function isOverdue({ world, now }: Pool, machine: MachineFacts): boolean {
  if (machine.etcdClientExpiresAt !== undefined) return now >= pickUpDeadline(world, machine);
  // It is older than the Secret's certificate, and was adopted or the record was lost. Only etcd shows if it has answered.
  const { issuedAt = Infinity } = world.secrets['apiserver-etcd-client'] ?? {};
  return world.clientRenewal?.isOffered === true && now >= issuedAt + MAX_PICK_UP_MS;
}

function fateOf(pool: Pool, machine: MachineFacts): string {
  const expiresAt = machine.etcdClientExpiresAt;
  if (expiresAt === undefined)
    return "delete the Machine soon, because Quorate can't tell when its certificate expires";
  return pool.scope === 'etcd'
    ? `delete the Machine before ${timestamp(expiresAt)}, so that its KubeadmControlPlane replaces it`
    : `the machine is replaced from ${timestamp(clientReplacementTime(pool, machine))}`;
}
