import { isMap, isNode, isScalar, isSeq, LineCounter, visit } from 'yaml';
import { LimitExceeded, MAX_BLOCKS } from './limits.ts';
import { masked } from './mask.ts';
import { syntaxTree } from './syntax.ts';
import { PLACEHOLDER, startsWith, TEMPLATE_LOGIC, type Path } from './values.ts';

/**
 * A placeholder on a line of its own stands for whole lines of YAML, which bring their own indentation. They can add to
 * any mapping or list that is open on that line, so the placeholder means the same wherever the same ones are open.
 */
export interface Block {
  /** The line, as it was written. */
  text: string;
  /** The entry before the line and those that hold it, the outermost first. */
  open: Entry[];
  /** How many of those go on after the line. */
  continued: number;
  /** The column of the entry after the line. */
  nextColumn?: number;
  /** If the entry before the line has no value but the placeholder: what follows its colon, such as `|`. */
  header?: string;
}

/** A field or a list item, outside brackets and braces. */
export interface Entry {
  path: Path;
  line: number;
  column: number;
  /** As for a Block. */
  header?: string;
}

/** Returns the document with the lines of its blocks left empty. It throws if that is not valid YAML. */
export function takeBlocks(text: string): { rest: string; blocks: Block[] } {
  const lines = text.split('\n');
  const alone = lines.flatMap((line, index) => (isOnlyPlaceholders(line) ? index : []));
  if (alone.length === 0) return { rest: text, blocks: [] };
  const inValues = linesInValues(lines, new Set(alone));
  const taken = new Set(alone.filter((line) => !inValues.has(line)));
  if (taken.size > MAX_BLOCKS) throw new LimitExceeded('has too many placeholders on lines of their own.');
  const rest = lines.map((line, index) => (taken.has(index) ? '' : line)).join('\n');
  const entries = entriesOf(rest);
  const blocks = [...taken].map((line): Block => {
    const before = entries.findLast((entry) => entry.line < line);
    const after = entries.find((entry) => entry.line > line);
    const open = entries.filter(({ path }) => before && startsWith(before.path, path));
    const continued = open.filter(({ path }) => after && startsWith(after.path, path)).length;
    return { text: lines[line] ?? '', open, continued, nextColumn: after?.column, header: before?.header };
  });
  return { rest, blocks };
}

function isOnlyPlaceholders(line: string): boolean {
  return line.trim() !== '' && line.replace(PLACEHOLDER, '').trim() === '' && !TEMPLATE_LOGIC.test(line);
}

/** The lines that continue a value from the line before, as those of a script do. */
function linesInValues(lines: string[], alone: Set<number>): Set<number> {
  const find = (yaml: string): Set<number> => {
    const { text } = masked(yaml);
    const { lineOf } = positions(text);
    const found = new Set<number>();
    visit(syntaxTree(text), (_key, node) => {
      if (!isScalar(node) && !((isMap(node) || isSeq(node)) && node.flow)) return;
      const [start = 0, end = 0] = node.range ?? [];
      for (let line = lineOf(start) + 1; line <= lineOf(end - 1); line++) found.add(line);
    });
    return found;
  };
  try {
    return find(lines.join('\n'));
  } catch {
    // Within a value, a comment is text.
    return find(lines.map((line, index) => (alone.has(index) ? line.replace(/\S.*/, '#') : line)).join('\n'));
  }
}

/** In the order in which they are written. */
export function entriesOf(yaml: string): Entry[] {
  const { text, restore } = masked(yaml);
  const { lineOf, columnOf } = positions(text);
  function* within(parent: unknown, above: Path): Generator<Entry> {
    if ((!isMap(parent) && !isSeq(parent)) || parent.flow) return;
    const column = columnOf(parent.range?.[0] ?? 0);
    const children: [string | number, unknown, unknown][] = isSeq(parent)
      ? parent.items.map((item, index) => [index, item, item])
      : parent.items.map(({ key, value }) => [isScalar(key) ? restore(key.source ?? '') : '', key, value]);
    for (const [key, head, value] of children) {
      const path = [...above, key];
      const written = isScalar(value) ? text.slice(value.range?.[0], value.range?.[1]).trim() : undefined;
      const header = written?.match(/^(?:[|>][-+\d]*)?$/)?.[0];
      yield { path, line: lineOf((isNode(head) && head.range?.[0]) || 0), column, header };
      yield* within(value, path);
    }
  }
  return [...within(syntaxTree(text).contents, [])];
}

function positions(text: string): Record<'lineOf' | 'columnOf', (offset: number) => number> {
  const counter = new LineCounter();
  counter.addNewLine(0);
  for (const { index } of text.matchAll(/\n/g)) counter.addNewLine(index + 1);
  return { lineOf: (offset) => counter.linePos(offset).line - 1, columnOf: (offset) => counter.linePos(offset).col };
}
