import { clusterPage } from './cluster-page.js';
import { connect } from './connection.js';
import { render } from './dom.js';
import { retry } from './failures.js';
import { listPage } from './list-page.js';
import { onKey } from './keyboard.js';
import { applyMessage, emptyModel } from './model.js';
import { liveness, notices } from './notices.js';
import { listLink, parseRoute, VALID_KEY } from './route.js';
import { nextTheme, themeButton } from './theme.js';

/** @import { Route } from './route.js' */

const model = emptyModel(parseRoute(location.hash));
let disconnect = () => {};
/** @type {{ link: string, key: string, top: number, pages: number } | undefined} Where the list was left. */
let place;

/** @type {(id: string) => HTMLElement} */
const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

function draw() {
  const { route, view, lost, received, pulse } = model;
  render(part('controls'), liveness(model), themeButton());
  render(part('notices'), notices(model));
  render(part('main'), route.key ? clusterPage(model) : listPage(model));
  part('main').classList.toggle('stale', lost || pulse?.stale !== undefined);
  const title = view ? `${view.name}${received && !pulse?.stale ? `: ${view.state}` : ''} · Quorate` : 'Quorate';
  document.title = lost ? `Offline · ${title}` : title;
}

/** A hidden tab closes its stream, because a browser allows only six connections to one host. */
function listen() {
  disconnect();
  model.received = false;
  draw();
  if (document.hidden) return;
  const { key } = model.route;
  disconnect = connect(
    key && VALID_KEY.test(key) ? `live/${key}` : 'live',
    (message, first) => {
      applyMessage(model, message, first);
      draw();
      if (!key && message.pulse.loaded) returnToPlace();
    },
    (signedOut) => {
      Object.assign(model, { lost: true, signedOut });
      draw();
    },
  );
}

function navigate() {
  const route = parseRoute(location.hash);
  if (route.key && !model.route.key)
    place = { link: listLink(model.route), key: route.key, top: scrollY, pages: model.pages };
  if (!route.key && listLink(route) !== place?.link) place = undefined;
  const fresh = {
    view: undefined,
    observedAt: undefined,
    timeline: undefined,
    highlighted: undefined,
    pulse: undefined,
    failures: [],
    backups: undefined,
    expanded: [],
    pages: (!route.key && place?.pages) || 1,
  };
  Object.assign(model, fresh, { route, filters: route.key ? model.filters : route });
  render(part('main'));
  listen();
  scrollTo(0, 0);
  document.querySelector('h1')?.focus();
}

function returnToPlace() {
  if (!place) return;
  scrollTo(0, place.top);
  const link = document.querySelector(`tr[data-key="${CSS.escape(place.key)}"] a`);
  if (link instanceof HTMLElement) link.focus();
  place = undefined;
}

/** @type {(change: Partial<Route>) => void} */
function filter(change) {
  model.route = model.filters = { ...model.route, ...change };
  model.pages = 1;
  draw();
  history.replaceState(null, '', listLink(model.route));
}

/** @type {Record<string, (value: string) => void>} */
const ACTIONS = {
  theme: nextTheme,
  state: (state) => filter({ state }),
  more: () => model.pages++,
  expand: (title) => model.expanded.push(title),
  retry: (id) => void retry(model, id).then(draw),
};

/** @type {(target: EventTarget | null, selector: string) => DOMStringMap} */
function dataNear(target, selector) {
  const element = target instanceof Element ? target.closest(selector) : null;
  return element instanceof HTMLElement ? element.dataset : {};
}

/** @type {(event: Event) => void} */
function highlight({ target }) {
  const highlighted = dataNear(target, '.node')['key'];
  if (highlighted === model.highlighted) return;
  model.highlighted = highlighted;
  draw();
}

addEventListener('click', ({ target, detail: clicks }) => {
  const { action, value = '' } = dataNear(target, '[data-action]');
  // By the second click of a double click, another entry's button may be in the same place.
  if (action === undefined || (action === 'retry' && clicks > 1)) return;
  ACTIONS[action]?.(value);
  draw();
});
addEventListener('input', ({ target }) => target instanceof HTMLInputElement && filter({ query: target.value }));
addEventListener('pointerover', highlight);
addEventListener('focusin', highlight);
addEventListener('keydown', onKey);
addEventListener('hashchange', navigate);
document.addEventListener('visibilitychange', listen);
history.scrollRestoration = 'manual';
setInterval(() => document.hidden || draw(), 1000);
listen();
