import { ANNOTATION } from '../../lib/api/names.ts';
import type { MachineFacts, World } from './world.ts';

/** From the moment a restore begins to build, "etcd" means the new cluster, and the old one is only kept. */

export function isReplacing({ record }: Pick<World, 'record'>): boolean {
  return (record.etcd.restore?.phase ?? 'preparing') !== 'preparing';
}

export function predatesRestore({ record }: Pick<World, 'record'>, machine: MachineFacts): boolean {
  return machine.madeForRestore !== record.etcd.restore?.number;
}

export function isSuperseded(world: Pick<World, 'record'>, machine: MachineFacts): boolean {
  return isReplacing(world) && predatesRestore(world, machine);
}

/** The copy of the cluster ID on the EtcdCluster, unless it is still the old etcd's. */
export function stampedClusterId(world: Pick<World, 'record' | 'etcdCluster'>): string | undefined {
  const stamped = world.etcdCluster?.metadata.annotations?.[ANNOTATION.etcdClusterId];
  return isReplacing(world) && stamped === world.record.etcd.restore?.replaces.clusterId ? undefined : stamped;
}
