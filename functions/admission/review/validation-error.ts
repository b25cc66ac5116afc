/** One reason to refuse a write. It is shown as `<field>: <value> <advice>`. */
export interface ValidationError {
  field: string;
  value: unknown;
  /** What is wrong and how to correct it, worded to follow the value. */
  advice: string;
  /** A CRD refuses this too, by its schema or by a rule in `lib/api/cel-rules.ts`. */
  inCrd?: boolean;
  /** What else the error depends on. If this changes, an error that the stored object has counts as a new one. */
  scope?: unknown;
}

const MAX_SHOWN = 200;

export function formatError({ field, value, advice }: ValidationError): string {
  if (value === undefined) return `${field}: ${advice}`;
  const shown = JSON.stringify(value);
  return `${field}: ${shown.length > MAX_SHOWN ? `${shown.slice(0, MAX_SHOWN)}…` : shown} ${advice}`;
}

/**
 * The errors that a write adds. Those that the stored object has too are ignored, so that an object which is older than
 * a rule can still be changed and deleted.
 */
export function newErrors<T>(
  errorsOf: (object: T) => ValidationError[],
  written: T,
  stored: T | undefined,
): ValidationError[] {
  const known = new Set(stored === undefined ? [] : errorsOf(stored).map((error) => JSON.stringify(error)));
  return errorsOf(written).filter((error) => !known.has(JSON.stringify(error)));
}
