import { hasMoreThan, LimitExceeded, MAX_PLACEHOLDERS } from './limits.ts';
import { PLACEHOLDER } from './values.ts';

/**
 * YAML reads an unquoted `{{ .name }}` as a mapping, and `[${A}]` as an error. A mask replaces each placeholder with a
 * plain word, and can put the placeholders back.
 */
export interface Mask {
  text: string;
  restore: (masked: string) => string;
}

// Unicode reserves these two characters for a program's internal use.
const WORD = /\uFDD0(\d+)\uFDD1/g;

export const unmasked = (text: string): Mask => ({ text, restore: (same) => same });

export function masked(text: string): Mask {
  const hidden: string[] = [];
  const hide = (placeholder: string): string => `\uFDD0${hidden.push(placeholder) - 1}\uFDD1`;
  if (hasMoreThan(MAX_PLACEHOLDERS, PLACEHOLDER, text))
    throw new LimitExceeded('has too many placeholders for one Kubernetes object.');
  return {
    text: text.replace(PLACEHOLDER, hide),
    restore: (words) => words.replace(WORD, (word, index: string) => hidden[Number(index)] ?? word),
  };
}
