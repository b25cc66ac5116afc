import { UserError } from '../process/errors.ts';
import { jsonValue } from './json-value.ts';
import { Excessive, Malformed, MAX_DOCUMENTS, newBudget, type Budget } from './limits.ts';
import { masked, unmasked, type Mask } from './mask.ts';
import { countLines, documents, jsonObjects, listItems, type Piece } from './split.ts';
import { syntaxTree } from './syntax.ts';
import { hasPlaceholder, isMapping, type Mapping } from './values.ts';
import { ValueReader } from './yaml-value.ts';

export interface ManifestDocument {
  line: number;
  /** Absent if it has only comments, or is unreadable. */
  object?: Mapping;
  /** Its YAML, if it has text of its own. */
  text?: string;
  /** Why a document with placeholders is no YAML until they are filled in. */
  unreadable?: string;
}

interface Reading {
  name: string;
  budget: Budget;
  templates: boolean;
}

/** A List gives its items. With `templates`, placeholders need no quotes, and values that have one are Templates. */
export function parseDocuments(text: string, name: string, { templates = false } = {}): ManifestDocument[] {
  const reading = { name, budget: newBudget(), templates };
  const found: ManifestDocument[] = [];
  for (const piece of documents(text)) {
    if (piece.text.trim() === '') continue;
    for (const document of documentsIn(piece, reading)) {
      if (found.push(document) > MAX_DOCUMENTS)
        throw new UserError(`${name} has more than ${MAX_DOCUMENTS} documents. Split the file.`);
    }
  }
  if (found.some(({ object, unreadable }) => unreadable ?? object?.['kind'])) return found;
  throw new UserError(`${name} holds no Kubernetes objects.`);
}

function* documentsIn(piece: Piece, reading: Reading): Generator<ManifestDocument> {
  const pieces = /^\s*\{\s*"/.test(piece.text) ? jsonObjects(piece) : (itemsOfLargeList(piece, reading) ?? [piece]);
  for (const each of pieces) {
    try {
      yield* parse(each, reading);
    } catch (error) {
      if (!(error instanceof Malformed)) throw error;
      const line = each.line + countLines(each.text.slice(0, error.offset));
      const unreadable = `${reading.name}, line ${line}: the document ${error.message}`;
      if (error instanceof Excessive || !reading.templates || !hasPlaceholder(each.text))
        throw new UserError(unreadable);
      yield { ...each, unreadable };
    }
  }
}

const SHARED_ANCHOR = /[:-] &[\w-]+\s/;
const LARGE = 2 ** 20;

/** Items that may share anchors are read together, while there is room for that. */
function itemsOfLargeList(piece: Piece, reading: Reading): Iterable<Piece> | undefined {
  const list = listItems(piece);
  if (!list || (piece.text.length < LARGE && SHARED_ANCHOR.test(piece.text))) return undefined;
  try {
    const shell = yamlValue(list.shell, reading);
    return isList(shell) && shell['items'] === null ? list.items : undefined;
  } catch {
    // Reading it whole gives the right line for the fault.
    return undefined;
  }
}

function parse({ text, line }: Piece, reading: Reading): Iterable<ManifestDocument> {
  const json = jsonValue(text, reading.budget, reading.templates);
  const value = json === undefined ? yamlValue(text, reading) : json;
  const own = json === undefined ? { text, line } : { line };
  if (value === null) return /^\s*#/.test(text) ? [own] : [];
  return isMapping(value) && !isList(value) ? [{ ...own, object: value }] : itemsOf(value, line);
}

function* itemsOf(value: unknown, line: number): Generator<ManifestDocument> {
  const items = isList(value) ? (value['items'] ?? []) : value;
  if (Array.isArray(items)) for (const item of items) yield* itemsOf(item, line);
  else if (isMapping(items)) yield { line, object: items };
  else throw new Malformed('is not a Kubernetes object or a list of them.');
}

function isList(value: unknown): value is Mapping {
  return isMapping(value) && typeof value['kind'] === 'string' && value['kind'].endsWith('List') && 'items' in value;
}

function yamlValue(text: string, { budget, templates }: Reading): unknown {
  const read = (mask: Mask): unknown =>
    new ValueReader(mask, budget, templates).read(syntaxTree(mask.text, budget).contents);
  try {
    return read(unmasked(text));
  } catch (error) {
    if (!(error instanceof Malformed) || error instanceof Excessive || !templates || !hasPlaceholder(text)) throw error;
  }
  const mask = masked(text);
  try {
    return read(mask);
  } catch (error) {
    if (error instanceof Malformed) error.offset = mask.restore(mask.text.slice(0, error.offset)).length;
    throw error;
  }
}
