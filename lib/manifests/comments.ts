import { isMap, isNode, isScalar, isSeq, type Document, type Node } from 'yaml';
import { masked, unmasked, type Mask } from './mask.ts';
import { syntaxTree } from './syntax.ts';
import type { Path } from './values.ts';

/** A field or a list item. `head` is a field's key, or the item itself. */
interface Entry {
  path: Path;
  head: Node;
  value: Node | undefined;
  /** The comment above it. The library stores that of a collection's first entry on the collection. */
  above: string;
}

type Comment = string | null | undefined;

/** Concatenates with `+`, because `Array.join` would copy a growing comment again for each addition. */
function join(...comments: Comment[]): string {
  return comments.reduce((all: string, each) => (all && each ? `${all}\n${each}` : all || (each ?? '')), '');
}

/** Copies each comment to its field in `target`. If the field is gone, the comment goes to its nearest ancestor. */
export function copyComments(text: string, target: Document, destination: (path: Path) => Path): void {
  if (!text.includes('#')) return;
  const { tree, mask } = parse(text);
  const places = new Map<string, Entry>();
  for (const entry of entries(target.contents, [])) places.set(entry.path.join('\0'), entry);
  let unplaced = '';
  for (const entry of entries(tree.contents, [])) {
    const above = mask.restore(entry.above);
    const beside = mask.restore(entry.value?.comment ?? '');
    if (above === '' && beside === '') continue;
    const wanted = destination(entry.path);
    const place = nearest(places, wanted);
    if (place) attach(place, above, beside, place.path.length === wanted.length);
    else unplaced = join(unplaced, above, beside);
  }
  target.commentBefore = join(mask.restore(tree.commentBefore ?? ''), unplaced) || null;
  target.comment = mask.restore(join(tree.contents?.comment, tree.comment)) || null;
}

function parse(text: string): { tree: Document.Parsed; mask: Mask } {
  try {
    return { tree: syntaxTree(text), mask: unmasked(text) };
  } catch {
    const mask = masked(text);
    return { tree: syntaxTree(mask.text), mask };
  }
}

function attach({ head, value }: Entry, above: string, beside: string, exact: boolean): void {
  const fitsLine = exact && isScalar(value) && !value.comment && !beside.includes('\n');
  if (fitsLine) value.comment = beside;
  head.commentBefore = join(head.commentBefore, above, fitsLine ? '' : beside);
}

function nearest(places: Map<string, Entry>, path: Path): Entry | undefined {
  return path.length === 0 ? undefined : (places.get(path.join('\0')) ?? nearest(places, path.slice(0, -1)));
}

function* entries(parent: unknown, path: Path): Generator<Entry> {
  if (!isMap(parent) && !isSeq(parent)) return;
  let inherited = parent.commentBefore;
  for (const [key, head, value] of children(parent)) {
    if (!isNode(head)) continue;
    const own = isNode(value) ? value : undefined;
    const passesOn = (isMap(own) || isSeq(own)) && own.items.length > 0;
    const above = join(inherited, head === own ? '' : head.commentBefore, passesOn ? '' : own?.commentBefore);
    inherited = '';
    yield { path: [...path, key], head, value: own, above };
    yield* entries(own, [...path, key]);
  }
}

function children(parent: Node): [key: string | number, head: unknown, value: unknown][] {
  if (isSeq(parent)) return parent.items.map((item, index) => [index, item, item]);
  return isMap(parent)
    ? parent.items.map(({ key, value }) => [isScalar(key) ? String(key.source ?? key.value) : '', key, value])
    : [];
}
