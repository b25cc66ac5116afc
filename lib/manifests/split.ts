/** Cuts text into pieces that can be parsed one at a time, since a syntax tree is a hundred times the size of its text. */

export interface Piece {
  text: string;
  /** The file's line on which it starts. */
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

/** YAML allows these markers nowhere else, not even in a quoted text. */
export function documents(text: string): Generator<Piece> {
  return cut({ text, line: 1 }, /(?<![^\n])(?:%YAML .*\n)?(?:---|\.\.\.)(?![^ \t\n])[ \t]*\n?/g);
}

/** One JSON object after another, as `jq` prints them. */
export function jsonObjects(piece: Piece): Generator<Piece> {
  return cut(piece, /(?<=\})\n+(?=\{)/g);
}

/** For a document with a block list under `items`: the document without them, and each as a document. */
export function listItems({ text, line }: Piece): { shell: string; items: Iterable<Piece> } | undefined {
  const key = /(?<![^\n])items: *\n(?=( *)- )/.exec(text);
  if (!key) return undefined;
  const start = key.index + key[0].length;
  const length = text.slice(start).search(/\n[^ \n#-]/) + 1 || text.length - start;
  const body = { text: text.slice(start, start + length), line: line + countLines(text.slice(0, start)) };
  const indent = key[1]?.length ?? 0;
  return { shell: text.slice(0, start) + text.slice(start + length), items: unindented(body, indent) };
}

function* unindented(body: Piece, indent: number): Generator<Piece> {
  const margin = new RegExp(`(?<![^\\n])(?: {${indent}}- | {1,${indent + 2}})`, 'g');
  for (const { text, line } of cut(body, new RegExp(`(?<=\\n)(?= {${indent}}- )`, 'g')))
    yield { text: text.replace(margin, ''), line };
}
