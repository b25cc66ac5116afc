import { BlockList, isIP } from 'node:net';
import { domainToASCII } from 'node:url';
import { UserError } from '../process/errors.ts';

/** Which proxy leads to an API server, by the rules of Go and so of Cluster API. Node's rules lack CIDRs and loopback. */

/** The proxy for a server whose kubeconfig names none. */
export type DefaultProxy = (server: URL) => URL | undefined;

const PROTOCOLS = ['http:', 'https:', 'socks5:', 'socks5h:'];
const LOOPBACK = ['127.0.0.0/8', '::1'];

/** `setting` names the text in the error, which never quotes it, because it may hold a password. */
export function parseProxyUrl(text: string, setting: string): URL {
  const url = URL.parse(text);
  if (!url?.hostname || !PROTOCOLS.includes(url.protocol) || !hasEscapedLogin(url))
    throw new UserError(
      `${setting} must be an http, https or socks5 URL, with any special characters in its password percent-encoded`,
    );
  return url;
}

/** After an unescaped `/`, `?` or `#` in a password, the part before it would be taken for the proxy's address. */
function hasEscapedLogin({ username, password, pathname, search, hash }: URL): boolean {
  try {
    decodeURIComponent(`${username}:${password}`);
  } catch {
    return false;
  }
  return !`${pathname}${search}${hash}`.includes('@');
}

export function environmentProxy(env: NodeJS.ProcessEnv): DefaultProxy {
  const text = env['HTTPS_PROXY'] || env['https_proxy'];
  if (!text) return () => undefined;
  const proxy = parseProxyUrl(text.includes('://') ? text : `http://${text}`, 'HTTPS_PROXY');
  const exceptions = [...LOOPBACK, ...(env['NO_PROXY'] || env['no_proxy'] || '').toLowerCase().split(',')];
  return (server) => {
    const [host, port] = [hostOf(server), server.port || '443'];
    return host === 'localhost' || exceptions.some((entry) => covers(entry.trim(), host, port)) ? undefined : proxy;
  };
}

/** A URL's host, without the brackets of an IPv6 address. */
export const hostOf = ({ hostname }: URL): string => hostname.replace(/^\[|\]$/g, '');

/** Whether one entry of `NO_PROXY` covers a server. An entry that makes no sense covers nothing. */
function covers(entry: string, host: string, port: string): boolean {
  if (entry === '*') return true;
  const [, network, prefix] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
  if (network !== undefined) return isInNetwork(host, network, Number(prefix));
  const [, name = entry, wantedPort = port] = /^\[(.+)\]:(\d+)$/.exec(entry) ?? /^([^:]+):(\d+)$/.exec(entry) ?? [];
  if (wantedPort !== port) return false;
  if (isIP(name) || isIP(host)) return isInNetwork(host, name);
  const [, subdomainsOnly, rest = ''] = /^(\*?\.)?(.*)$/s.exec(name) ?? [];
  const domain = domainToASCII(rest);
  return domain !== '' && (host.endsWith(`.${domain}`) || (!subdomainsOnly && host === domain));
}

function isInNetwork(host: string, network: string, prefix?: number): boolean {
  const version = isIP(network);
  const [family, bits] = version === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  if (version === 0 || isIP(host) !== version || (prefix ?? bits) > bits) return false;
  const list = new BlockList();
  list.addSubnet(network, prefix ?? bits, family);
  return list.check(host, family);
}
