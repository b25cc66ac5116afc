import { startsWith, valueAt, type Path } from '../../lib/manifests/values.ts';
import { pathOf } from './json-pointer.ts';
import type { ObjectEditor } from './object-editor.ts';

/**
 * A JSON patch fails if what it adds to is missing. A v1beta1 template is served with empty mappings that its manifest
 * lacks, and some fields have new parents now. So this gives the template the parents that no earlier patch creates.
 */
export function addPatchedParents(template: ObjectEditor, operations: unknown[]): void {
  const created: Path[] = [];
  for (const path of operations.filter((each) => valueAt(each, ['op']) === 'add').map(pathOf)) {
    for (let depth = 1; depth < path.length && typeof path[depth - 1] !== 'number'; depth++) {
      const parent = path.slice(0, depth);
      if (created.some((earlier) => startsWith(parent, earlier))) break;
      if (template.get(parent) === undefined) template.set(parent, typeof path[depth] === 'number' ? [] : {});
    }
    created.push(path);
  }
}
