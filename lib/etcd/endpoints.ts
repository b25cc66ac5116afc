import { isIPv4 } from 'node:net';
import { memoizeBy } from '../cache/memoize.ts';

export const CLIENT_PORT = 2379;
export const PEER_PORT = 2380;

/** An endpoint's canonical form: lower case, short IPv6, no trailing slash. Other text is returned as it is. */
export const normalizeEndpoint = memoizeBy(String, (endpoint: string): string => {
  const url = URL.parse(endpoint.trim());
  return url !== null && url.href === `${url.origin}/` ? url.origin : endpoint;
});

export function isEndpoint(endpoint: string): boolean {
  const url = URL.parse(normalizeEndpoint(endpoint));
  return url !== null && /^https?:$/.test(url.protocol) && url.href === `${url.origin}/`;
}

/** Normalizes and sorts endpoints, and removes duplicates. */
export function normalizeEndpoints(endpoints: readonly string[]): string[] {
  return [...new Set(endpoints.map((endpoint) => normalizeEndpoint(endpoint)))].sort();
}

export function sameEndpoints(a: readonly string[], b: readonly string[]): boolean {
  return normalizeEndpoints(a).join() === normalizeEndpoints(b).join();
}

export function httpsUrl(host: string, port: number): string {
  return normalizeEndpoint(`https://${host.includes(':') && !host.startsWith('[') ? `[${host}]` : host}:${port}`);
}

/** Rules may not import `node:net`, most of which does I/O. */
export const isIpv4 = (address: string): boolean => isIPv4(address);

export const clientUrl = (address: string): string => httpsUrl(address, CLIENT_PORT);
export const peerUrl = (address: string): string => httpsUrl(address, PEER_PORT);

/** A member that has not started yet has only a peer URL. */
export const clientUrlOfPeer = (peer: string): string => clientUrl(URL.parse(peer)?.hostname ?? peer);

/** What to dial for an `https://` URL. A socket takes an IPv6 address without its brackets. */
export function socketAddress(endpoint: string): { host: string; port: number } {
  const { hostname, port } = new URL(endpoint);
  return { host: hostname.replace(/^\[|\]$/g, ''), port: Number(port || 443) };
}
