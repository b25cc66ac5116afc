import type { Document, ToStringOptions } from 'yaml';
import { UserError } from '../process/errors.ts';
import { entriesOf, type Block, type Entry } from './blocks.ts';
import { isMapping, startsWith, Template, valueAt, type Mapping, type Path } from './values.ts';

/** Puts the placeholders that stand for whole lines back into a document whose fields have moved. */

type Destination = (path: Path) => Path;

export interface Placed {
  text: string;
  /** The blocks before which something was moved or rewritten, so that they may not fit once they are filled in. */
  displaced: Block[];
}

const STYLES: ToStringOptions[] = [2, 4].flatMap((indent) => [true, false].map((indentSeq) => ({ indent, indentSeq })));

/** Changes `object`, so that each entry that a block follows comes last again, with no value if it had none. */
export function makeRoom(object: Mapping, blocks: Block[], destination: Destination): void {
  for (const { open, continued, header } of blocks) {
    for (const [depth, entry] of open.entries()) {
      const path = destination(entry.path);
      const [parent, key] = [valueAt(object, path.slice(0, -1)), String(path.at(-1))];
      const value = valueAt(object, path);
      if (value === undefined) continue;
      if (depth > continued && isMapping(parent)) delete parent[key];
      (parent as Mapping)[key] = depth === open.length - 1 && header !== undefined ? new Template('', header) : value;
    }
  }
}

/** Writes the document in the style of indentation that suits its blocks best. */
export function placeBlocks(
  document: Document,
  options: ToStringOptions,
  blocks: Block[],
  destination: Destination,
): Placed {
  const attempts = STYLES.map((style) => {
    const text = document.toString({ ...options, ...style });
    const entries = entriesOf(text);
    const places = blocks.map((block) => ({ block, ...placeOf(block, entries, destination) }));
    return { text, places, matches: places.reduce((sum, { kept }) => sum + kept, 0) };
  });
  const { text, places } = attempts.reduce((best, each) => (each.matches > best.matches ? each : best));
  const lines = text.split('\n');
  const lastFirst = places.toSorted((one, other) => one.line - other.line).toReversed();
  for (const { block, kept, line } of lastFirst) {
    if (kept < Math.min(block.continued + 1, block.open.length))
      throw new UserError(`${block.text.trim()} stands for whole lines among fields that move. Fill it in first.`);
    lines.splice(Math.min(line, lines.length - 1), 0, block.text);
  }
  const displaced = places.filter(({ block, kept }) => kept < block.open.length).map(({ block }) => block);
  return { text: lines.join('\n'), displaced };
}

/** `line` is the one that the block goes before. `kept` counts the entries that are open there as they were. */
function placeOf(
  { open, continued, nextColumn }: Block,
  entries: Entry[],
  destination: Destination,
): { line: number; kept: number } {
  const anchor = open[continued] ?? open.at(-1);
  if (!anchor) return { line: 0, kept: 0 };
  const path = destination(anchor.path);
  const isInside = (entry: Entry): boolean => startsWith(entry.path, path);
  const index = continued < open.length ? entries.findLastIndex(isInside) : entries.findIndex(isInside);
  const openNow = entries.filter((entry) => startsWith(entries[index]?.path ?? [], entry.path));
  const changed = open.findIndex(({ path: before, column }, depth) => {
    const now = openNow[depth];
    return now?.column !== column || now.path.join('\0') !== destination(before).join('\0');
  });
  const next = entries[index + 1];
  // A block that starts a mapping or a list has to line up with the rest of that.
  const linesUp = continued < open.length || next?.column === nextColumn;
  return { line: next?.line ?? Number.MAX_SAFE_INTEGER, kept: changed >= 0 ? changed : open.length - Number(!linesUp) };
}
