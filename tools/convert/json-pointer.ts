import jsonPatch from 'fast-json-patch';
import { textOf, valueAt, type Path } from '../../lib/manifests/values.ts';

/** The path of a JSON patch. A ClusterClass may only prepend or append to a list, and both count as item 0. */
export function pathOf(operation: unknown): Path {
  return segmentsOf(operation).map((key) => (key === '0' || key === '-' ? 0 : jsonPatch.unescapePathComponent(key)));
}

/** The pointer to `path`, which prepends or appends as the operation does. */
export function pointerTo(path: Path, operation: unknown): string {
  const position = segmentsOf(operation).includes('0') ? '0' : '-';
  return path.map((key) => `/${typeof key === 'number' ? position : jsonPatch.escapePathComponent(key)}`).join('');
}

const segmentsOf = (operation: unknown): string[] => (textOf(valueAt(operation, ['path'])) ?? '').split('/').slice(1);
