/** Bounds on the time and memory that reading takes. Each is far beyond what an API server would store. */

export const MAX_DEPTH = 100;
/** The parser holds about 300 bytes for each, until the document ends. */
export const MAX_TOKENS = 1_000_000;
export const MAX_PLACEHOLDERS = 100_000;
export const MAX_DOCUMENTS = 100_000;

export const TOO_DEEP = `is nested more than ${MAX_DEPTH} levels deep.`;

/** What is left for the rest of one file. */
export interface Budget {
  tokens: number;
  /** Values that aliases stand for. A long text counts as several. */
  aliased: number;
}

export const newBudget = (): Budget => ({ tokens: 16_000_000, aliased: 500_000 });

/** The message goes on from "the document". `offset` is into that document's text. */
export class Malformed extends Error {
  override readonly name: string = 'Malformed';
  offset: number;

  constructor(message: string, offset = 0) {
    super(message);
    this.offset = offset;
  }
}

/** No other way of reading the text would help. */
export class Excessive extends Malformed {}
