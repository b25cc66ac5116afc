/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[]} Child */
/** @typedef {Record<string, string | number | false | undefined>} Attributes */

const SVG_TAGS = ['svg', 'path', 'circle'];

/**
 * `tag` may end in classes, as in `p.note`. Strings become text, never markup. An attribute such as `--size` is a
 * property for the style sheet, which the page's policy allows where it forbids a `style` attribute.
 *
 * @type {(tag: string, attributes?: Attributes, ...children: Child[]) => HTMLElement | SVGElement}
 */
export function h(tag, attributes = {}, ...children) {
  const [name = '', ...classes] = tag.split('.');
  const element = SVG_TAGS.includes(name)
    ? document.createElementNS('http://www.w3.org/2000/svg', name)
    : document.createElement(name);
  if (classes.length > 0) element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (value === undefined || value === false) continue;
    if (key.startsWith('--')) element.style.setProperty(key, String(value));
    else element.setAttribute(key, String(value));
  }
  element.append(...nodesOf(children));
  return element;
}

/** @type {(children: Child[]) => Node[]} */
function nodesOf(children) {
  return children.flat().flatMap((child) => {
    if (child instanceof Node) return child;
    return child || child === 0 ? document.createTextNode(String(child)) : [];
  });
}

/** @type {(node: Node) => string} */
const identityOf = (node) =>
  node instanceof Element ? `${node.nodeName} ${node.classList[0]} ${node.getAttribute('data-key')}` : 'text';

/**
 * Makes `parent` hold `children`, keeping the nodes that it can, and with them focus, selection and scrolling.
 *
 * @type {(parent: Element, ...children: Child[]) => void}
 */
export function render(parent, ...children) {
  const spare = Map.groupBy(parent.childNodes, identityOf);
  const nodes = nodesOf(children).map((wanted) => {
    const kept = spare.get(identityOf(wanted))?.shift();
    if (kept) update(kept, wanted);
    return kept ?? wanted;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  const focused = document.activeElement;
  nodes.forEach((node, index) => {
    const there = parent.childNodes[index] ?? null;
    if (node !== there) parent.insertBefore(node, there);
  });
  // An element loses the focus when it is moved.
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

/** @type {(kept: Node, wanted: Node) => void} */
function update(kept, wanted) {
  if (kept.isEqualNode(wanted)) return;
  if (!(kept instanceof HTMLElement || kept instanceof SVGElement) || !(wanted instanceof Element)) {
    kept.nodeValue = wanted.nodeValue;
    return;
  }
  for (const name of kept.getAttributeNames()) if (!wanted.hasAttribute(name)) kept.removeAttribute(name);
  for (const { name, value } of wanted.attributes) {
    if (kept.getAttribute(name) === value) continue;
    if (name === 'style') kept.style.cssText = value;
    else kept.setAttribute(name, value);
  }
  render(kept, [...wanted.childNodes]);
}
