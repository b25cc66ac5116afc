import { ETCD_MAINTENANCES, type EtcdMaintenance } from '../../../../lib/api/etcd-maintenance.ts';
import { FINALIZER } from '../../../../lib/api/names.ts';
import { emptyRecord } from '../../../../lib/api/record.ts';
import type { KubeApi } from '../../../../lib/kube/api.ts';
import { isDeleting } from '../../../../lib/kube/objects.ts';
import { CONFIG_MAPS } from '../../../../lib/kube/resources.ts';
import { RecordStore } from '../../../effects/record-store.ts';
import { unlessGone } from '../../../effects/step.ts';
import { pauseOfObject } from '../../../model/pool.ts';
import type { World } from '../../../model/world.ts';

/** A deletion can't depend on a resource version here, so a write comes first. It fails if another worker has claimed a step. */
export async function deleteRecord(kube: KubeApi, world: World): Promise<void> {
  if (!world.recordMetadata) return;
  await new RecordStore(kube, world)
    .update((record) => void (record.controlPlane = emptyRecord().controlPlane))
    .catch(unlessGone);
  await kube.delete(CONFIG_MAPS, world.recordMetadata);
}

export async function removeFinalizer(kube: KubeApi, { metadata }: EtcdMaintenance): Promise<void> {
  const finalizers = metadata.finalizers?.filter((each) => each !== FINALIZER);
  const patch = { metadata: { resourceVersion: metadata.resourceVersion, finalizers } };
  await kube.patch(ETCD_MAINTENANCES, metadata, patch);
}

/** Lets go of deleted EtcdMaintenances that no longer have a control plane. The record stays if another object uses it. */
export async function releaseUnusedMaintenances(kube: KubeApi, world: World): Promise<void> {
  for (const { maintenance } of world.unusedMaintenances) {
    if (!isDeleting(maintenance) || pauseOfObject(world, maintenance)) continue;
    if (!world.controlPlane && !world.etcdCluster) await deleteRecord(kube, world);
    await removeFinalizer(kube, maintenance);
  }
}
