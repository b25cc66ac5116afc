import { Composer, Lexer, Parser, type CST, type Document, type Tags } from 'yaml';
import { InvalidDocument, LimitExceeded, MAX_DEPTH, MAX_TOKENS, TOO_DEEP } from './limits.ts';
import { countLines } from './split.ts';

const FLOAT = 'tag:yaml.org,2002:float';

/** Kubernetes reads YAML 1.1, where `yes` is true and `0644` a number, but leaves dates, `12:30` and `e5` as text. */
function kubernetesTags(tags: Tags): Tags {
  return tags.flatMap((tag) => {
    if (typeof tag === 'string') return tag;
    if (tag.format === 'TIME' || /:(timestamp|omap|pairs)$/.test(tag.tag)) return [];
    if (tag.tag !== FLOAT || !tag.test || tag.test.test('.inf')) return tag;
    return { ...tag, test: new RegExp(`(?=[-+]?\\.?\\d)${tag.test.source}`) };
  });
}

// The library's check for repeated keys takes quadratic time.
const OPTIONS = { version: '1.1', customTags: kubernetesTags, uniqueKeys: false, intAsBigInt: true } as const;

export function syntaxTree(text: string): Document.Parsed {
  const [document, another] = new Composer(OPTIONS).compose(tokens(text), true, text.length);
  if (!document || another) throw new InvalidDocument('is not valid YAML.');
  const [error] = document.errors;
  // After a colon, some of the library's messages quote the text, which may be a secret.
  if (error) throw new InvalidDocument(`is not valid YAML: ${error.message.replace(/: .*/s, '')}.`, error.pos[0]);
  return document;
}

/** The library's parser, stopped before a document can exhaust the stack or the heap. */
function* tokens(text: string): Generator<CST.Token> {
  const parser = new Parser();
  // Lines count too, because each takes memory even within one long string.
  let count = countLines(text);
  for (const lexeme of new Lexer().lex(text)) {
    for (const token of parser.next(lexeme)) {
      if (token.type === 'error') throw new InvalidDocument('is not valid YAML: unexpected text.', token.offset);
      yield token;
    }
    if (parser.stack.length > MAX_DEPTH + 2) throw new LimitExceeded(TOO_DEEP, parser.offset);
    if (++count > MAX_TOKENS) throw new LimitExceeded('has too many lines or values for one Kubernetes object.');
  }
  yield* parser.end();
}
