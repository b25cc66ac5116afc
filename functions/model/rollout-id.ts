import { hash } from 'node:crypto';
import { etcdRevision } from '../../lib/api/revision.ts';
import { memoizeByIdentity } from '../../lib/cache/memoize.ts';
import { embeddedEtcdSpec } from './embedded-etcd.ts';
import { settingsHash } from './working-spec.ts';
import { managedControlPlane, type World } from './world.ts';

/**
 * A hash of all that a person can change to cause a rollout. `quorate rollout now` and a place in a RolloutPolicy's order are
 * given for one such hash, so that they don't cover the next change.
 */
export function rolloutId(objects: Pick<World, 'controlPlane' | 'etcdCluster'>, cluster: string): string {
  const controlPlane = managedControlPlane(objects);
  const etcd = (controlPlane && embeddedEtcdSpec(controlPlane.spec, cluster)) ?? objects.etcdCluster?.spec;
  const causes = [
    etcd && [etcdRevision(etcd), etcd.replicas, etcd.endpointMode, etcd.rollout?.after, etcd.rotation],
    controlPlane && [settingsHash(controlPlane), controlPlane.spec.rollout?.after, controlPlane.spec.rotation],
  ];
  return hash('sha256', JSON.stringify(causes)).slice(0, 16);
}

/** It is that of the stored specs, even while the rules are given the last ones that worked. */
export const rolloutIdOf = memoizeByIdentity((world: World) => rolloutId(world.stored ?? world, world.key.name));
