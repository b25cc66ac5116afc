import { FINALIZER } from '../../../lib/api/names.ts';
import type { KubeObject } from '../../../lib/kube/objects.ts';

/** Only Quorate adds its finalizer, so an object that already has it when it is created is being moved or restored. */
export const isMoved = ({ metadata }: KubeObject): boolean => metadata.finalizers?.includes(FINALIZER) ?? false;

/**
 * The object whose validation errors are not held against the write. For an update, that is the stored object. A moved
 * object is its own baseline, so that one which is older than a rule can still be moved.
 */
export function baselineOf<T extends KubeObject>(written: T, stored: T | undefined): T | undefined {
  return stored ?? (isMoved(written) ? written : undefined);
}
