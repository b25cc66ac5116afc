import { hash } from 'node:crypto';

/** What a backup tool makes of an object: no UID, no status and no owners, whose UIDs would be wrong. */
export function copyOf(object) {
  const { status: _, metadata, ...rest } = object;
  const { name, namespace, labels, annotations, finalizers } = metadata;
  return { ...rest, metadata: { name, namespace, labels, annotations, finalizers } };
}

/** The same seed gives the same order. */
export function shuffled(objects, seed) {
  const rank = ({ kind, metadata }) => hash('sha256', `${seed} ${kind} ${metadata.name}`);
  return objects.toSorted((a, b) => rank(a).localeCompare(rank(b)));
}
