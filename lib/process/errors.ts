/** An error that a person can act on. The command line prints its message with no stack trace. */
export class UserError extends Error {
  override readonly name: string = 'UserError';
}

/** Runs the code that will later use a value, and returns its objection, if it has one. */
export function userErrorOf(use: () => unknown): string | undefined {
  try {
    use();
    return undefined;
  } catch (error) {
    if (error instanceof UserError) return error.message;
    throw error;
  }
}

const PEM_BLOCK = /-----BEGIN [A-Z ]+-----[\s\S]*?(-----END [A-Z ]+-----|$)/g;
const URL_PASSWORD = /(\w+:\/\/[^\s:/@]*):[^\s@/]+@/g;
const MAX_LENGTH = 900;

/** An error and its causes in one short line that is fit for a log, Redis, an Event or a condition. */
export function explain(error: unknown): string {
  const parts: string[] = [];
  for (
    let link = error;
    link !== undefined && parts.length < 4;
    link = link instanceof Error ? link.cause : undefined
  ) {
    const text = messageOf(link);
    if (!parts.some((part) => part.includes(text))) parts.push(text);
  }
  const line = parts
    .join(': ')
    .replace(PEM_BLOCK, '[redacted]')
    .replace(URL_PASSWORD, '$1:[redacted]@')
    .replace(/\s+/g, ' ');
  return line.length > MAX_LENGTH ? `${line.slice(0, MAX_LENGTH - 1)}…` : line;
}

function messageOf(error: unknown): string {
  if (error instanceof AggregateError && error.message === '') return messageOf(error.errors[0]);
  if (error instanceof Error) return error.message;
  return typeof error === 'string' ? error : 'unknown error';
}
