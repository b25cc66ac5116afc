/** @typedef {{ key?: string, query: string, state: string }} Route The list with its filters, or one cluster. */

/** Whether a cluster can have this key. */
export const VALID_KEY = /^[a-z0-9][-a-z0-9]{0,62}\/[a-z0-9][-a-z0-9.]{0,252}$/;

/** @type {(hash: string) => Route} */
export function parseRoute(hash) {
  const [path = '', search] = hash.slice(1).split(/\?(.*)/);
  const filters = new URLSearchParams(search);
  const key = decoded(path).split('/').filter(Boolean).join('/') || undefined;
  return { key, query: filters.get('q') ?? '', state: filters.get('state') ?? '' };
}

/** @type {(path: string) => string} */
function decoded(path) {
  try {
    return decodeURIComponent(path);
  } catch {
    return path;
  }
}

/** @type {(route: Route) => string} */
export function listLink({ query, state }) {
  const search = String(new URLSearchParams(Object.entries({ q: query, state }).filter(([, value]) => value)));
  return search ? `#/?${search}` : '#/';
}

/** @type {(cluster: { namespace: string, name: string }) => string} */
export const clusterLink = ({ namespace, name }) => `#/${encodeURIComponent(namespace)}/${encodeURIComponent(name)}`;
