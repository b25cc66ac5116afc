import { isAlias, isMap, isScalar, type ParsedNode, type Scalar, type YAMLMap } from 'yaml';
import { InvalidDocument, LimitExceeded, MAX_DEPTH, TOO_DEEP } from './limits.ts';
import type { Mask } from './mask.ts';
import { syntaxTree } from './syntax.ts';
import { hasPlaceholder, isMapping, Template, TEMPLATE_LOGIC, textOf, type Mapping } from './values.ts';

/** Shared by all the documents of one file. */
export interface FileContext {
  name: string;
  templates: boolean;
  aliasedValuesLeft: number;
}

const CHARACTERS_PER_VALUE = 64;
const LOGIC_LINE = new RegExp(`\\n *${TEMPLATE_LOGIC.source}`);

/**
 * Parses one YAML document into values. The library's `toJS` limits the number of aliases and not what they expand to,
 * accepts an alias inside its own anchor, and throws errors that have no position.
 */
export function yamlValue(mask: Mask, file: FileContext): unknown {
  const anchors = new Map<string, unknown>();

  function read(node: ParsedNode | null, depth: number): unknown {
    if (node === null) return null;
    const [offset] = node.range;
    if (depth > MAX_DEPTH) throw new LimitExceeded(TOO_DEEP, offset);
    if (isAlias(node)) {
      if (!anchors.has(node.source))
        throw new InvalidDocument('has an alias with no complete anchor before it.', offset);
      countAliased(anchors.get(node.source), depth, offset);
      return anchors.get(node.source);
    }
    let value: unknown;
    if (isScalar(node)) value = scalarValue(node, mask, file.templates);
    else value = isMap(node) ? readMapping(node, depth) : node.items.map((item) => read(item, depth + 1));
    if (node.anchor) anchors.set(node.anchor, value);
    return value;
  }

  function readMapping({ items }: YAMLMap.Parsed, depth: number): Mapping {
    const own = new Set<string>();
    const entries = items.flatMap(({ key, value }): [string, unknown][] => {
      const [offset] = key.range;
      if (!isScalar(key))
        throw new InvalidDocument('has a key that is not text, such as an unquoted {{ placeholder }}.', offset);
      const name = mask.restore(key.source);
      if (name === '<<' && key.type === 'PLAIN') {
        const sources = [read(value, depth)].flat();
        if (!sources.every(isMapping)) throw new InvalidDocument('merges something other than a mapping.', offset);
        // The first source wins over later ones, and the mapping's own keys win over all of them.
        return sources.toReversed().flatMap((source) => Object.entries(source).filter(([each]) => !own.has(each)));
      }
      if (own.has(name))
        throw new InvalidDocument(`has the key ${JSON.stringify(name)} twice. Is a --- missing?`, offset);
      own.add(name);
      return [[name, read(value, depth + 1)]];
    });
    return Object.fromEntries(entries);
  }

  function countAliased(value: unknown, depth: number, offset: number): void {
    const text = isMapping(value) ? Object.keys(value).join('') : (textOf(value) ?? '');
    file.aliasedValuesLeft -= 1 + text.length / CHARACTERS_PER_VALUE;
    if (file.aliasedValuesLeft < 0) throw new LimitExceeded('has YAML aliases that expand to too much.', offset);
    if (depth > MAX_DEPTH) throw new LimitExceeded(TOO_DEEP, offset);
    if (!isMapping(value) && !Array.isArray(value)) return;
    for (const child of Object.values(value)) countAliased(child, depth + 1, offset);
  }

  return read(syntaxTree(mask.text).contents, 0);
}

function scalarValue({ value, range, source, type }: Scalar.Parsed, mask: Mask, templates: boolean): unknown {
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  if (typeof value === 'symbol' || (typeof value === 'object' && value !== null)) return source;
  if (typeof value !== 'string' || !templates) return value;
  const text = mask.restore(value);
  if (!hasPlaceholder(text)) return text;
  const written = mask.restore(mask.text.slice(range[0], range[1]));
  if (!written.includes('\n')) return new Template(text, written);
  // YAML would join a line such as `{{- end }}` to the value on the line before it.
  if (type === 'PLAIN' && LOGIC_LINE.test(written))
    throw new InvalidDocument('has template logic on a line of its own.', range[0]);
  return text;
}
