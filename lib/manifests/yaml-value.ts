import { isAlias, isMap, isScalar, isSeq, type Alias, type ParsedNode, type Scalar, type YAMLMap } from 'yaml';
import { Excessive, Malformed, MAX_DEPTH, TOO_DEEP, type Budget } from './limits.ts';
import type { Mask } from './mask.ts';
import { hasPlaceholder, isMapping, Template, type Mapping } from './values.ts';

const CHARACTERS_PER_VALUE = 64;
const LOGIC = /\n *\{\{(?:-| *(?:if|else|end|range|with|include|template)\b)/;

/** Turns a syntax tree into values. The library's own way bounds the number of aliases, not what they expand to. */
export class ValueReader {
  readonly #anchors = new Map<string, unknown>();
  readonly #mask: Mask;
  readonly #budget: Budget;
  readonly #templates: boolean;

  constructor(mask: Mask, budget: Budget, templates: boolean) {
    this.#mask = mask;
    this.#budget = budget;
    this.#templates = templates;
  }

  read(node: ParsedNode | null, depth = 0): unknown {
    if (node === null) return null;
    if (depth > MAX_DEPTH) throw new Excessive(TOO_DEEP, node.range[0]);
    if (isAlias(node)) return this.#alias(node, depth);
    const value = this.#content(node, depth);
    if (node.anchor) this.#anchors.set(node.anchor, value);
    return value;
  }

  #content(node: ParsedNode, depth: number): unknown {
    if (isScalar(node)) return this.#scalar(node);
    if (isMap(node)) return this.#mapping(node, depth);
    return isSeq(node) ? node.items.map((item) => this.read(item, depth + 1)) : null;
  }

  #scalar({ value, range, source, type }: Scalar.Parsed): unknown {
    if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : value;
    if (typeof value === 'symbol' || (typeof value === 'object' && value !== null)) return source;
    if (typeof value !== 'string' || !this.#templates) return value;
    const text = this.#mask.restore(value);
    if (!hasPlaceholder(text)) return text;
    const written = this.#mask.text.slice(range[0], range[1]);
    if (!written.includes('\n')) return new Template(text, this.#mask.restore(written));
    // YAML would join it to the value on the line before.
    if (type === 'PLAIN' && LOGIC.test(this.#mask.restore(written)))
      throw new Malformed('has template logic on a line of its own.', range[0]);
    return text;
  }

  #mapping({ items }: YAMLMap.Parsed, depth: number): Mapping {
    const entries = new Map<string, unknown>();
    const own = new Set<string>();
    for (const { key, value } of items) {
      const name = this.#key(key);
      if (isScalar(key) && key.type === 'PLAIN' && name === '<<') {
        for (const [inherited, each] of this.#merged(value, depth))
          if (!own.has(inherited)) entries.set(inherited, each);
        continue;
      }
      if (own.has(name))
        throw new Malformed(`has the key ${JSON.stringify(name)} twice. Is a --- missing?`, key.range[0]);
      own.add(name);
      entries.set(name, this.read(value, depth + 1));
    }
    return Object.fromEntries(entries);
  }

  #key(key: ParsedNode): string {
    if (isScalar(key)) return this.#mask.restore(key.source);
    throw new Malformed('has a key that is not text, such as an unquoted {{ placeholder }}.', key.range[0]);
  }

  #merged(node: ParsedNode | null, depth: number): [string, unknown][] {
    const sources = [this.read(node, depth)].flat();
    if (!sources.every(isMapping)) throw new Malformed('merges something other than a mapping.', node?.range[0]);
    return sources.toReversed().flatMap((source) => Object.entries(source));
  }

  #alias({ source, range }: Alias.Parsed, depth: number): unknown {
    if (!this.#anchors.has(source)) throw new Malformed('has an alias with no complete anchor before it.', range[0]);
    const value = this.#anchors.get(source);
    this.#charge(value, depth, range[0]);
    return value;
  }

  #charge(value: unknown, depth: number, offset: number): void {
    const text = value instanceof Template ? value.text : value;
    this.#budget.aliased -= 1 + (typeof text === 'string' ? text.length / CHARACTERS_PER_VALUE : 0);
    if (this.#budget.aliased < 0) throw new Excessive('has YAML aliases that expand to too much.', offset);
    if (depth > MAX_DEPTH) throw new Excessive(TOO_DEEP, offset);
    if (Array.isArray(value)) for (const item of value) this.#charge(item, depth + 1, offset);
    if (!isMapping(value)) return;
    for (const key of Object.keys(value)) {
      this.#budget.aliased -= key.length / CHARACTERS_PER_VALUE;
      this.#charge(value[key], depth + 1, offset);
    }
  }
}
