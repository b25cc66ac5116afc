import { Excessive, MAX_PLACEHOLDERS } from './limits.ts';
import { PLACEHOLDER } from './values.ts';

/** Unquoted, `{{ .name }}` is a mapping to YAML, and `[${A}]` an error. A mask makes each one a word. */
export interface Mask {
  text: string;
  restore: (masked: string) => string;
}

// Unicode sets these two aside for a program's own use.
const WORD = /\uFDD0(\d+)\uFDD1/g;

export const unmasked = (text: string): Mask => ({ text, restore: (same) => same });

export function masked(text: string): Mask {
  const hidden: string[] = [];
  const hide = (placeholder: string): string => `\uFDD0${hidden.push(placeholder) - 1}\uFDD1`;
  if (!text.matchAll(PLACEHOLDER).drop(MAX_PLACEHOLDERS).next().done)
    throw new Excessive('has too many placeholders for one Kubernetes object.');
  return {
    text: text.replace(PLACEHOLDER, hide),
    restore: (words) => words.replace(WORD, (word, index: string) => hidden[Number(index)] ?? word),
  };
}
