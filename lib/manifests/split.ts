/**
 * Cuts a file into pieces that are parsed one at a time. A syntax tree is up to a hundred times the size of its text,
 * so parsing a large file at once could exhaust the heap. Each piece also keeps its own text, which can be written back
 * unchanged.
 */

export interface Piece {
  text: string;
  /** The line of the file on which the piece starts. */
  line: number;
}

export function countLines(text: string): number {
  let count = 0;
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) count++;
  return count;
}

function* cut({ text, line }: Piece, marker: RegExp): Generator<Piece> {
  let start = 0;
  for (const match of text.matchAll(marker)) {
    const piece = text.slice(start, match.index);
    yield { text: piece, line };
    line += countLines(piece) + countLines(match[0]);
    start = match.index + match[0].length;
  }
  yield { text: text.slice(start), line };
}

/** Splits at `---` and `...`. At the start of a line these are always markers, even within quotes. */
export function documents(text: string): Generator<Piece> {
  return cut({ text, line: 1 }, /(?<![^\n])(?:%YAML .*\n)?(?:---|\.\.\.)(?![^ \t\n])[ \t]*\n?/g);
}

/** Splits JSON objects that follow one another, as `jq` prints them. */
export function jsonObjects(piece: Piece): Generator<Piece> {
  return cut(piece, /(?<=\})\n+(?=\{)/g);
}

/** If the document has a block list under `items`, returns each item as a document, and the remaining text. */
export function listItems({ text, line }: Piece): { withoutItems: string; items: Iterable<Piece> } | undefined {
  const key = /(?<![^\n])items: *\n(?=( *)- )/.exec(text);
  if (!key) return undefined;
  const start = key.index + key[0].length;
  const length = text.slice(start).search(/\n[^ \n#-]/) + 1 || text.length - start;
  const body = { text: text.slice(start, start + length), line: line + countLines(text.slice(0, start)) };
  const indent = key[1]?.length ?? 0;
  return { withoutItems: text.slice(0, start) + text.slice(start + length), items: unindented(body, indent) };
}

function* unindented(body: Piece, indent: number): Generator<Piece> {
  const margin = new RegExp(`(?<![^\\n])(?: {${indent}}- | {1,${indent + 2}})`, 'g');
  for (const { text, line } of cut(body, new RegExp(`(?<=\\n)(?= {${indent}}- )`, 'g')))
    yield { text: text.replace(margin, ''), line };
}
