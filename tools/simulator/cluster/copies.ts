import { hash } from 'node:crypto';
import type { AnyObject, KubeObject } from '../../../lib/kube/objects.ts';

/** What a backup tool makes of an object: no UID, no status and no owners, whose UIDs would be wrong. */
export function copyOf(object: AnyObject): AnyObject {
  const { status: _, metadata, ...rest } = object;
  const { name, namespace, labels, annotations, finalizers } = metadata;
  return { ...rest, metadata: { name, namespace, labels, annotations, finalizers } };
}

/** The same seed gives the same order. */
export function shuffled(objects: KubeObject[], seed: number): KubeObject[] {
  const rank = ({ kind, metadata }: KubeObject): string => hash('sha256', `${seed} ${kind} ${metadata.name}`);
  return objects.toSorted((a, b) => rank(a).localeCompare(rank(b)));
}
