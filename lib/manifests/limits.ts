/** Limits on the time and memory that reading takes. Each is far beyond what an API server would store. */

export const MAX_DEPTH = 100;
/** In one YAML document. The parser holds about 300 bytes for each token until the document ends. */
export const MAX_TOKENS = 1_000_000;
export const MAX_JSON_VALUES = 2_500_000;
/** How many values the aliases of one file may expand to. A long string counts as several. */
export const MAX_ALIASED_VALUES = 500_000;
export const MAX_PLACEHOLDERS = 100_000;
/** Placeholders that stand for whole lines, in one document. */
export const MAX_BLOCKS = 200;
export const MAX_DOCUMENTS = 100_000;

export const TOO_DEEP = `is nested more than ${MAX_DEPTH} levels deep.`;

export const hasMoreThan = (limit: number, pattern: RegExp, text: string): boolean =>
  !text.matchAll(pattern).drop(limit).next().done;

/** The message completes a sentence that starts with "the document". `offset` points into the document's text. */
export class InvalidDocument extends Error {
  override readonly name: string = 'InvalidDocument';
  offset: number;

  constructor(message: string, offset = 0) {
    super(message);
    this.offset = offset;
  }
}

/** Unlike other errors in a document, this one can't be caused by an unquoted placeholder. */
export class LimitExceeded extends InvalidDocument {}
