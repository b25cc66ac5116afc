import { ANNOTATION } from '../../../lib/api/names.ts';
import type { KubeObject } from '../../../lib/kube/objects.ts';
import { isMoved } from '../review/moved-objects.ts';

/** Returns a copy that has the annotation. If the object has it already, its value is kept. */
export function ensureAnnotation<T extends KubeObject>(object: T, name: string, value: string): T {
  return {
    ...object,
    metadata: { ...object.metadata, annotations: { [name]: value, ...object.metadata.annotations } },
  };
}

/** Marks a moved or restored object, so that Quorate waits for the rest of its cluster to arrive. */
export function markIfArriving<T extends KubeObject>(written: T, stored: T | undefined): T {
  return !stored && isMoved(written) ? ensureAnnotation(written, ANNOTATION.arriving, 'true') : written;
}
