import { isMapping, startsWith, valueAt, type Mapping, type Path } from '../../lib/manifests/values.ts';
import { pathOf } from './json-pointer.ts';

/**
 * A JSON patch fails if what it adds to is missing. A v1beta1 template is served with empty mappings that its manifest
 * lacks, and some fields have new parents now. So this adds each missing parent to the value of the last patch that
 * sets what holds it, or else to the template.
 */
export function addPatchedParents(operations: unknown[], template?: Mapping): void {
  const earlier: { path: Path; value: unknown }[] = [{ path: [], value: template }];
  for (const operation of operations.filter((each) => valueAt(each, ['op']) === 'add')) {
    const path = pathOf(operation);
    const holder = earlier.findLast((each) => each.path.length < path.length && startsWith(path, each.path));
    if (holder) addParents(holder.value, path.slice(holder.path.length));
    earlier.push({ path, value: valueAt(operation, ['value']) });
  }
}

function addParents(root: unknown, [key, ...rest]: Path): void {
  if (!isMapping(root) || key === undefined || rest.length === 0) return;
  const child = valueAt(root, [key]) ?? (typeof rest[0] === 'number' ? [] : {});
  Object.defineProperty(root, key, { value: child, enumerable: true, writable: true, configurable: true });
  addParents(child, rest);
}
