import { ANNOTATION, FINALIZER } from '../../../lib/api/names.ts';
import type { KubeObject } from '../../../lib/kube/objects.ts';
import { ensureAnnotation } from '../mutation/annotations.ts';

/** Only a worker adds the finalizer, so an object that is created with it is being moved or restored. */
const hasLivedElsewhere = ({ metadata }: KubeObject): boolean => metadata.finalizers?.includes(FINALIZER) ?? false;

/** The object whose errors are forgiven. One from before a rule must be able to move, as well as to stay. */
export function existing<T extends KubeObject>(written: T, stored: T | undefined): T | undefined {
  return stored ?? (hasLivedElsewhere(written) ? written : undefined);
}

export function markIfArriving<T extends KubeObject>(written: T, stored: T | undefined): T {
  return !stored && hasLivedElsewhere(written) ? ensureAnnotation(written, ANNOTATION.arriving, 'true') : written;
}
