import { ANNOTATION, FINALIZER } from '../../lib/api/names.ts';
import type { KubeObject } from '../../lib/kube/objects.ts';
import { ensureAnnotation } from './annotations.ts';

/** Only a worker adds the finalizer, so an object that is created with it has lived elsewhere. */
export function markIfArriving<T extends KubeObject>(written: T, stored: T | undefined): T {
  const restored = !stored && written.metadata.finalizers?.includes(FINALIZER);
  return restored ? ensureAnnotation(written, ANNOTATION.arriving, 'true') : written;
}
