/** @typedef {{ key?: string, query: string, state: string }} Route The list with its filters, or one cluster. */

/** @type {(hash: string) => Route} */
export function parseRoute(hash) {
  const [path = '', search] = hash.replace(/^#\/?/, '').split('?');
  const filters = new URLSearchParams(search);
  const key = /^[^/]+\/[^/]+$/.test(path) ? path : undefined;
  return { key, query: filters.get('q') ?? '', state: filters.get('state') ?? '' };
}

/** @type {(route: Route) => string} */
export function listLink({ query, state }) {
  const search = String(new URLSearchParams(Object.entries({ q: query, state }).filter(([, value]) => value)));
  return search ? `#/?${search}` : '#/';
}

/** @type {(cluster: { namespace: string, name: string }) => string} */
export const clusterLink = ({ namespace, name }) => `#/${encodeURIComponent(namespace)}/${encodeURIComponent(name)}`;
