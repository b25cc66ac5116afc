import * as preact from './preact.js';

/** @import { ComponentChild, VNode } from './preact.js' */

// Preact prefers `moveBefore`, with which Chromium scrolls the page to a focused row whenever that row moves.
Reflect.deleteProperty(Element.prototype, 'moveBefore');

/**
 * Preact's `h`, except that `tag` may end in classes, as in `p.note`, and that `data-key` is also the element's key.
 *
 * @type {(tag: string, attributes?: Record<string, unknown>, ...children: ComponentChild[]) => VNode}
 */
export function h(tag, attributes = {}, ...children) {
  const [name = '', ...classes] = tag.split('.');
  return preact.h(
    name,
    { class: classes.join(' ') || undefined, key: attributes['data-key'], ...attributes },
    ...children,
  );
}

/** @type {(tag: string, columns: string[], rows: VNode[]) => VNode} */
export function table(tag, columns, rows) {
  const names = columns.map((name) => h('th', { scope: 'col' }, name));
  return h(tag, {}, h('thead', {}, h('tr', {}, names)), h('tbody', {}, rows));
}

/** @type {(parent: Element, ...children: ComponentChild[]) => void} */
export function render(parent, ...children) {
  const focused = document.activeElement;
  const section = focused?.closest('section');
  const places = [focused, section, section?.nextElementSibling];
  preact.render(children, parent);
  // An element loses the focus when its row is moved. If it is gone, the focus stays as near as it can.
  const place = places.find((element) => element?.isConnected);
  if (!(place instanceof HTMLElement) || place === document.activeElement) return;
  if (place.tabIndex < 0) place.tabIndex = -1;
  place.focus({ preventScroll: true });
}
