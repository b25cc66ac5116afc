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

/** @type {(parent: Element, ...children: ComponentChild[]) => void} */
export function render(parent, ...children) {
  const focused = document.activeElement;
  preact.render(children, parent);
  // An element loses the focus when its row is moved.
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}
