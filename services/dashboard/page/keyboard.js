const MOVES = new Map([
  ['ArrowDown', 1],
  ['j', 1],
  ['ArrowUp', -1],
  ['k', -1],
]);

/**
 * Shortcuts. Everything can also be reached with Tab.
 *
 * @type {(event: KeyboardEvent) => void}
 */
export function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (act(event)) event.preventDefault();
}

/** @type {(event: KeyboardEvent) => boolean} */
function act({ key, target }) {
  const filter = document.querySelector('input');
  const links = [...document.querySelectorAll('tbody a')].filter((link) => link instanceof HTMLAnchorElement);
  if (!filter) return key === 'Escape' && press(document.querySelector('a.back'));
  if (target === filter) return key === 'Enter' ? press(links[0]) : key === 'ArrowDown' && focus(links[0]);
  if (key === '/') return focus(filter);
  const move = MOVES.get(key);
  const index = links.findIndex((link) => link === target);
  // Outside the list, the arrows scroll the page.
  if (move === undefined || (index < 0 && key !== 'j')) return false;
  return focus(index + move < 0 ? filter : links[index + move]);
}

/** @type {(element: HTMLElement | undefined) => boolean} */
function focus(element) {
  element?.focus();
  return element !== undefined;
}

/** @type {(element: Element | null | undefined) => boolean} */
function press(element) {
  if (element instanceof HTMLElement) element.click();
  return element instanceof HTMLElement;
}
