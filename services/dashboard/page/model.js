/** @import { ClusterView } from '../../../functions/view/cluster-view.ts' */
/** @import { Backups, Failure, Message, Pulse, Row, Timeline } from '../messages.ts' */
/** @import { Route } from './route.js' */

/**
 * All that the page is drawn from.
 *
 * @typedef {object} Model
 * @property {Route} route
 * @property {Route} filters The list's filters, which are kept while a cluster is open.
 * @property {Pulse} [pulse] The latest heartbeat.
 * @property {number} skew How far the server's clock is ahead of this one.
 * @property {boolean} [received] A message has arrived since the stream was opened.
 * @property {boolean} lost The connection is down.
 * @property {boolean} [signedOut] It is down because the login is no longer accepted.
 * @property {Map<string, Row>} rows
 * @property {ClusterView | null} [view]
 * @property {number} [observedAt] When a worker last observed the cluster that is open.
 * @property {Timeline} [timeline]
 * @property {Failure[]} failures
 * @property {Backups} [backups]
 * @property {string[]} expanded The titles of the cards that show all their rows.
 * @property {Map<string, { text: string, isAsked: boolean }>} retries By `retryKey`: how the request to retry went.
 * @property {number} pages How many pages of the long list are shown.
 * @property {string} [highlighted] The card in the diagram whose lines stand out.
 */

/** @type {(route: Route) => Model} */
export function emptyModel(route) {
  return {
    route,
    filters: route,
    skew: 0,
    lost: false,
    rows: new Map(),
    failures: [],
    retries: new Map(),
    pages: 1,
    expanded: [],
  };
}

/** @type {(model: Model, message: Message, first: boolean) => void} */
export function applyMessage(model, { pulse, rows = [], gone = [], ...rest }, first) {
  if (first) model.rows.clear();
  for (const row of rows) model.rows.set(row.key, row);
  for (const key of gone) model.rows.delete(key);
  Object.assign(model, rest, { pulse, skew: pulse.now - Date.now(), lost: false, received: true });
}

/**
 * The time by the server's clock. It stops while the connection is down, because a wait may have ended meanwhile.
 *
 * @type {(model: Model) => number}
 */
export const nowOf = ({ lost, pulse, skew }) => (lost && pulse ? pulse.now : Date.now() + skew);
