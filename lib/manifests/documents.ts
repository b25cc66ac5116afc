import { UserError } from '../process/errors.ts';
import { takeBlocks, type Block } from './blocks.ts';
import { jsonValue } from './json-value.ts';
import { InvalidDocument, LimitExceeded, MAX_ALIASED_VALUES, MAX_DOCUMENTS } from './limits.ts';
import { masked, unmasked } from './mask.ts';
import { countLines, documents, jsonObjects, listItems, type Piece } from './split.ts';
import { hasPlaceholder, isMapping, Template, valueAt, type Mapping } from './values.ts';
import { yamlValue, type FileContext } from './yaml-value.ts';

export interface ManifestDocument {
  line: number;
  /** Absent if the document has only comments, or is unreadable. */
  object?: Mapping;
  /** The document's YAML. Absent for JSON, and for the items of a List that was parsed as a whole. */
  text?: string;
  /** The placeholders that stand for whole lines, if there are any, and the YAML without them. */
  template?: { blocks: Block[]; rest: string };
  /** Why a document with placeholders is not valid YAML until they are filled in. */
  unreadable?: string;
}

/**
 * A List is replaced by its items. With `templates`, placeholders need no quotes, and a value that has one becomes a
 * Template. With `needsKind`, the file must have at least one Kubernetes object.
 */
export function parseDocuments(
  text: string,
  name: string,
  { templates = false, needsKind = true } = {},
): ManifestDocument[] {
  const file = { name, templates, aliasedValuesLeft: MAX_ALIASED_VALUES };
  const found: ManifestDocument[] = [];
  for (const piece of documents(text)) {
    if (piece.text.trim() === '') continue;
    for (const document of documentsIn(piece, file)) {
      if (found.push(document) > MAX_DOCUMENTS)
        throw new UserError(`${name} has more than ${MAX_DOCUMENTS} documents. Split the file.`);
    }
  }
  if (!needsKind || found.some(({ object, unreadable }) => unreadable ?? object?.['kind'])) return found;
  throw new UserError(`${name} holds no Kubernetes objects.`);
}

function* documentsIn(piece: Piece, file: FileContext): Generator<ManifestDocument> {
  const pieces = /^\s*\{\s*"/.test(piece.text) ? jsonObjects(piece) : (splitList(piece, file) ?? [piece]);
  for (const each of pieces) {
    try {
      yield* parse(each, file);
    } catch (error) {
      if (!(error instanceof InvalidDocument)) throw error;
      const line = each.line + countLines(each.text.slice(0, error.offset));
      const unreadable = `${file.name}, line ${line}: the document ${error.message}`;
      if (error instanceof LimitExceeded || !file.templates || !hasPlaceholder(each.text))
        throw new UserError(unreadable);
      yield { ...each, unreadable };
    }
  }
}

const SHARED_ANCHOR = /[:-] &[\w-]+\s/;
const LARGE = 2 ** 20;

/** Splits a List into its items, unless they may share anchors and the List is small enough to parse as a whole. */
function splitList(piece: Piece, file: FileContext): Iterable<Piece> | undefined {
  const list = listItems(piece);
  if (!list || (piece.text.length < LARGE && SHARED_ANCHOR.test(piece.text))) return undefined;
  try {
    const rest = parseYaml(list.withoutItems, file);
    return isList(rest) && rest['items'] === null ? list.items : undefined;
  } catch {
    // The caller then parses the List as a whole, and reports the error with the right line.
    return undefined;
  }
}

function parse({ text, line }: Piece, file: FileContext): Iterable<ManifestDocument> {
  const json = jsonValue(text, file.templates);
  const withBlocks = json === undefined && file.templates ? parseAroundBlocks(text, file) : undefined;
  if (withBlocks) return [{ text, line, ...withBlocks }];
  const value = json === undefined ? parseYaml(text, file) : json;
  const own = json === undefined ? { text, line } : { line };
  if (value === null) return /^\s*#/.test(text) ? [own] : [];
  return isMapping(value) && !isList(value) ? [{ ...own, object: value }] : itemsOf(value, line);
}

/** Returns `undefined` unless the text is one object, once the placeholders for whole lines are taken out. */
function parseAroundBlocks(text: string, file: FileContext): Pick<ManifestDocument, 'object' | 'template'> | undefined {
  try {
    const template = takeBlocks(text);
    const object = template.blocks.length > 0 ? parseYaml(template.rest, file) : undefined;
    if (!isMapping(object) || isList(object)) return undefined;
    for (const { text: line, open, header } of template.blocks) {
      const path = open.at(-1)?.path;
      if (!path || header === undefined) continue;
      const parent = valueAt(object, path.slice(0, -1)) as Mapping;
      parent[String(path.at(-1))] = new Template(line.trim(), line.trim());
    }
    return { object, template };
  } catch (error) {
    if (error instanceof InvalidDocument && !(error instanceof LimitExceeded)) return undefined;
    throw error;
  }
}

/** Parses YAML with placeholders that is held in a string. Returns `undefined` if it can't be read as it stands. */
export function parseValue(text: string): unknown {
  try {
    return parseYaml(text, { name: '', templates: true, aliasedValuesLeft: MAX_ALIASED_VALUES });
  } catch (error) {
    if (error instanceof InvalidDocument) return undefined;
    throw error;
  }
}

function* itemsOf(value: unknown, line: number): Generator<ManifestDocument> {
  const items = isList(value) ? (value['items'] ?? []) : value;
  if (Array.isArray(items)) for (const item of items) yield* itemsOf(item, line);
  else if (isMapping(items)) yield { line, object: items };
  else throw new InvalidDocument('is not a Kubernetes object or a list of them.');
}

function isList(value: unknown): value is Mapping {
  return isMapping(value) && typeof value['kind'] === 'string' && value['kind'].endsWith('List') && 'items' in value;
}

/** If the text is not valid YAML as it stands, it is parsed again with its placeholders masked. */
function parseYaml(text: string, file: FileContext): unknown {
  try {
    return yamlValue(unmasked(text), file);
  } catch (error) {
    if (
      !(error instanceof InvalidDocument) ||
      error instanceof LimitExceeded ||
      !file.templates ||
      !hasPlaceholder(text)
    )
      throw error;
  }
  const mask = masked(text);
  try {
    return yamlValue(mask, file);
  } catch (error) {
    if (error instanceof InvalidDocument) error.offset = mask.restore(mask.text.slice(0, error.offset)).length;
    throw error;
  }
}
