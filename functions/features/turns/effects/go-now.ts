import { ETCD_MAINTENANCES, isMaintenance } from '../../../../lib/api/etcd-maintenance.ts';
import { ANNOTATION } from '../../../../lib/api/names.ts';
import type { KubeApi } from '../../../../lib/kube/api.ts';
import type { Resource } from '../../../../lib/kube/resources.ts';
import { resourceOf } from '../../../effects/step.ts';
import type { Reporter } from '../../../model/world.ts';

/** Sets the annotation of `quorate rollout now`. A removal is conditional, so that it can't take away a newer one. */
export async function setGoNow(kube: KubeApi, carrier: Reporter, rolloutId: string | null): Promise<void> {
  const kind: Resource<Reporter> = isMaintenance(carrier) ? ETCD_MAINTENANCES : resourceOf(carrier);
  const resourceVersion = rolloutId === null ? carrier.metadata.resourceVersion : undefined;
  const metadata = { resourceVersion, annotations: { [ANNOTATION.rollOutNow]: rolloutId } };
  await kube.patch(kind, carrier.metadata, { metadata });
}
