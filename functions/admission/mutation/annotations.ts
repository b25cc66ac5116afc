import type { KubeObject } from '../../../lib/kube/objects.ts';

/** A copy with the annotation. One that is already there keeps its value. */
export function ensureAnnotation<T extends KubeObject>(object: T, name: string, value: string): T {
  return {
    ...object,
    metadata: { ...object.metadata, annotations: { [name]: value, ...object.metadata.annotations } },
  };
}
