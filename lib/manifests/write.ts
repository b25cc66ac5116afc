import { Document, Scalar, visit, type ScalarTag } from 'yaml';
import { UserError } from '../process/errors.ts';
import { copyComments } from './comments.ts';
import type { ManifestDocument } from './documents.ts';
import { makeRoom, placeBlocks, type Placed } from './place-blocks.ts';
import { countLines } from './split.ts';
import { hasPlaceholder, isMapping, mapLeaves, Template, textOf, type Mapping, type Path } from './values.ts';

export interface Rewritten {
  object: Mapping;
  /** Maps the path of a field in the original to its path in `object`. */
  destination: (path: Path) => Path;
}

export interface Output {
  original: ManifestDocument;
  rewritten?: Rewritten;
}

const MAX_MEGABYTES = 128;

// Kubernetes refuses these, or takes them for line breaks, unless they are escaped.
const UNPRINTABLE = /[\u007F-\u009F\u2028\u2029\uFEFF\uFFFE\uFFFF]/g;

const TEMPLATE: ScalarTag = {
  tag: '!template',
  default: true,
  identify: (value) => value instanceof Template,
  resolve: (text) => text,
  stringify: ({ value }) => (value as Template).source,
};

const STYLE = { lineWidth: 0, doubleQuotedAsJSON: true };

export function checkSize(outputs: Output[]): void {
  const size = outputs.reduce((sum, { original, rewritten }) => {
    return sum + yamlSize(rewritten?.object ?? (original.text === undefined ? original.object : null), 0);
  }, 0);
  if (size > MAX_MEGABYTES * 2 ** 20)
    throw new UserError(`As YAML, this would be over ${MAX_MEGABYTES} MB. Split the file.`);
}

/** A document that was not rewritten keeps its original text. */
export function writeDocument({ original: { text, object, template }, rewritten }: Output): Placed {
  if (text === undefined) return { text: writeValue(rewritten?.object ?? object), displaced: [] };
  if (!rewritten) return { text: text.endsWith('\n') ? text : `${text}\n`, displaced: [] };
  const { destination } = rewritten;
  const copy = mapLeaves(rewritten.object) as Mapping;
  makeRoom(copy, template?.blocks ?? [], destination);
  const document = documentOf(copy);
  copyComments(template?.rest ?? text, document, destination);
  if (template) return placeBlocks(document, STYLE, template.blocks, destination);
  return { text: document.toString(STYLE), displaced: [] };
}

export const writeValue = (value: unknown): string => documentOf(value).toString(STYLE);

function documentOf(object: unknown): Document {
  // Text is quoted if either version of YAML would take it for something else.
  const document = new Document(object, { compat: 'yaml-1.1', customTags: [TEMPLATE], aliasDuplicateObjects: false });
  visit(document, {
    Scalar(position, node) {
      const text = textOf(node.value) ?? '';
      // The library loses the spaces in a block of blank lines.
      if (text.search(UNPRINTABLE) >= 0 || /^\s+$/.test(text)) node.value = new Template(text, escaped(text));
      // A literal block is the only style that needs no escapes, whatever replaces the placeholder.
      if (position !== 'key' && typeof node.value === 'string' && hasPlaceholder(node.value))
        node.type = Scalar.BLOCK_LITERAL;
    },
  });
  return document;
}

function escaped(text: string): string {
  return JSON.stringify(text).replace(UNPRINTABLE, (each) => `\\u${each.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** Estimates the size of the YAML. Indentation can make deeply nested JSON a hundred times larger. */
function yamlSize(value: unknown, indent: number): number {
  if (typeof value === 'string') return value.length + indent * (1 + countLines(value));
  if (!isMapping(value) && !Array.isArray(value)) return indent;
  return Object.values(value).reduce((sum: number, each) => sum + yamlSize(each, indent + 2), indent);
}
