import { UserError } from '../../../lib/process/errors.ts';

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
