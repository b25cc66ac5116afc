import { Composer, Lexer, Parser, type CST, type Document, type Tags } from 'yaml';
import { Excessive, Malformed, MAX_DEPTH, MAX_TOKENS, TOO_DEEP, type Budget } from './limits.ts';
import { countLines } from './split.ts';

const FLOAT = 'tag:yaml.org,2002:float';

/** Kubernetes reads YAML 1.1, where `yes` is true and `0644` a number, but leaves dates, `12:30` and `e5` as text. */
function kubernetesTags(tags: Tags): Tags {
  return tags.flatMap((tag) => {
    if (typeof tag === 'string' || tag.collection) return tag;
    if (tag.format === 'TIME' || tag.tag.endsWith(':timestamp')) return [];
    if (tag.tag !== FLOAT || !tag.test || tag.test.test('.inf')) return tag;
    return { ...tag, test: new RegExp(`(?=[-+]?\\.?\\d)${tag.test.source}`) };
  });
}

// The library's check for repeated keys takes quadratic time.
const OPTIONS = { version: '1.1', customTags: kubernetesTags, uniqueKeys: false, intAsBigInt: true } as const;

export function syntaxTree(text: string, budget: Budget): Document.Parsed {
  const [document, another] = new Composer(OPTIONS).compose(tokens(text, budget), true, text.length);
  if (!document || another) throw new Malformed('is not valid YAML.');
  const [error] = document.errors;
  // The rest of some messages quotes the text, which may be a secret.
  if (error) throw new Malformed(`is not valid YAML: ${error.message.replace(/: .*/s, '')}.`, error.pos[0]);
  return document;
}

function* tokens(text: string, budget: Budget): Generator<CST.Token> {
  const parser = new Parser();
  // Even a line within one long text takes memory.
  let count = countLines(text);
  for (const lexeme of new Lexer().lex(text)) {
    for (const token of parser.next(lexeme)) {
      if (token.type === 'error') throw new Malformed('is not valid YAML: unexpected text.', token.offset);
      yield token;
    }
    if (parser.stack.length > MAX_DEPTH + 2) throw new Excessive(TOO_DEEP, parser.offset);
    if (++count > MAX_TOKENS) throw new Excessive('has too many lines or values for one Kubernetes object.');
    if (--budget.tokens < 0) throw new Excessive('brings the file to too many values. Split the file.');
  }
  yield* parser.end();
}
