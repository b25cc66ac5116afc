// Control characters start a terminal's escape sequences, and those for bidirectional text reorder what is shown.
const UNPRINTABLE = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;

/** One line, in which whatever could steer a terminal is spelt out. The spelling is also JSON's and YAML's. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
