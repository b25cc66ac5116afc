import { h } from './dom.js';
import { icon } from './icons.js';

/** @import { VNode } from './preact.js' */

// The choice is kept in Bull Board's settings, so that the queue page has the same theme.
const KEY = 'board-settings';
const THEMES = new Map([
  ['Auto', 'system'],
  ['Light', 'light'],
  ['Dark', 'dark'],
]);
const NAMES = [...THEMES.keys()];
const { dataset } = document.documentElement;

/** @type {() => { state?: { theme?: string } }} */
const settings = () => JSON.parse(localStorage.getItem(KEY) ?? '{"version":2}');

try {
  dataset['theme'] = NAMES.find((name) => THEMES.get(name) === settings().state?.theme) ?? 'Auto';
} catch {
  // The browser forbids storage.
  dataset['theme'] = 'Auto';
}

/** @type {() => void} */
export function nextTheme() {
  const name = NAMES[NAMES.indexOf(dataset['theme'] ?? '') + 1] ?? 'Auto';
  dataset['theme'] = name;
  try {
    const stored = settings();
    localStorage.setItem(KEY, JSON.stringify({ ...stored, state: { ...stored.state, theme: THEMES.get(name) } }));
  } catch {
    // The choice then lasts as long as the page.
  }
}

/** @type {() => VNode} */
export function themeButton() {
  const theme = dataset['theme'];
  return h('button.theme', { 'data-action': 'theme', 'aria-label': `Theme: ${theme}` }, icon('theme'), theme);
}
