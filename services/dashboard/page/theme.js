import { h } from './dom.js';
import { icon } from './icons.js';

/** @import { VNode } from './preact.js' */

const THEMES = ['Auto', 'Light', 'Dark'];
const KEY = 'quorate-theme';
const { dataset } = document.documentElement;

try {
  dataset['theme'] = THEMES.find((theme) => theme === localStorage.getItem(KEY)) ?? 'Auto';
} catch {
  // The browser forbids storage.
  dataset['theme'] = 'Auto';
}

/** @type {() => void} */
export function nextTheme() {
  const theme = THEMES[THEMES.indexOf(dataset['theme'] ?? '') + 1] ?? 'Auto';
  dataset['theme'] = theme;
  try {
    localStorage.setItem(KEY, theme);
  } catch {
    // The choice then lasts as long as the page.
  }
}

/** @type {() => VNode} */
export function themeButton() {
  const theme = dataset['theme'];
  return h('button.theme', { 'data-action': 'theme', 'aria-label': `Theme: ${theme}` }, icon('theme'), theme);
}
