import type { ContractReference } from '../../../lib/api/cluster-api.ts';
import type { Condition, KubeObject } from '../../../lib/kube/objects.ts';
import { condition } from '../control/conditions.ts';
import type { Store } from '../control/store.ts';
import { refersTo } from '../control/stores.ts';

/** The condition to show while a referenced object is missing or has no condition of its own. */
export function unreported<T extends KubeObject>(
  type: string,
  store: Store<T>,
  reference: ContractReference | undefined,
  object: T | undefined,
): Condition {
  if (object) return condition(type, false, 'NotReady');
  if (!reference) return condition(type, false, 'DoesNotExist', `No ${store.resource.kind} is referred to`);
  const { apiGroup, kind, name } = reference;
  const message = refersTo(store, reference)
    ? `${kind} ${name} does not exist`
    : `The sandbox knows only ${store.resource.kind} (${store.resource.apiVersion}) here, not ${kind} in ${apiGroup}`;
  return condition(type, false, 'DoesNotExist', message);
}

/** Deletes the referenced object, and tells whether it has gone. */
export async function deleteReferenced<T extends KubeObject>(
  store: Store<T>,
  { metadata: { namespace } }: KubeObject,
  reference: ContractReference | undefined,
): Promise<boolean> {
  if (!reference || !refersTo(store, reference)) return true;
  const object = store.get(namespace, reference.name) ?? (await store.fetch(namespace, reference.name));
  if (object) await store.delete(object);
  return object === undefined;
}
