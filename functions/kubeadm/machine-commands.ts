import { renewalCommand } from '../../lib/kubeadm/renew-etcd-client.ts';
import type { World } from '../model/world.ts';

/** The commands that Quorate adds to a new control-plane machine. They are no part of its revision. */
export function machineCommands({ etcd, etcdCluster }: World): string[] {
  if (etcd.mode !== 'managed') return [];
  return [renewalCommand(etcdCluster?.spec.certificates?.lifetimeSeconds)];
}
