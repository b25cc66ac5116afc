// Control characters start a terminal's escape sequences, and those for bidirectional text reorder what is shown.
const UNPRINTABLE = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;

/** Replaces those characters, line breaks included, with escapes that are also valid in JSON and YAML. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
