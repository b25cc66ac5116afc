import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { environmentProxy, parseProxyUrl } from '../../../lib/kube/proxy-settings.ts';

const proxyFor = (server, env) => environmentProxy(env)(new URL(`https://${server}`))?.href;
const isProxied = (server, NO_PROXY) => proxyFor(server, { HTTPS_PROXY: 'proxy.test:3128', NO_PROXY }) !== undefined;

test.each([
  ['', ['api.test', '10.0.0.1', '[fd00::1]'], ['localhost:6443', '127.8.0.1', '[::1]:6443']],
  ['*', [], ['api.test', '10.0.0.1']],
  ['a.test', ['ba.test', 'a.test.org'], ['a.test', 'API.A.test:6443']],
  ['.a.test', ['a.test'], ['api.a.test']],
  ['*.a.test', ['a.test'], ['api.a.test']],
  [' B.test:6443 , a.test:443', ['b.test', 'a.test:6443'], ['b.test:6443', 'a.test']],
  ['bücher.test', [], ['xn--bcher-kva.test']],
  ['10.0.0.0/8,fd00::/8', ['11.0.0.1', '[fe00::1]', '10.test'], ['10.200.0.1:6443', '[fd12::1]']],
  ['10.0.0.1,10.0.0.2:6443', ['10.0.0.11', '10.0.0.2'], ['10.0.0.1:6443', '10.0.0.2:6443']],
  ['fd00:0::1,[fd00::2]:6443', ['[fd00::2]'], ['[fd00::1]:6443', '[fd00::2]:6443']],
  ['::/0,.0.1,10.0.0.0/33,a/8,:443,.,,', ['10.0.0.1', 'a.test', 'a.test.'], ['[fd00::1]']],
])('NO_PROXY=%j sends %j through the proxy, and not %j', (exceptions, proxied, direct) => {
  expect([...proxied, ...direct].filter((server) => isProxied(server, exceptions))).toEqual(proxied);
});

test('a CIDR covers exactly the addresses that share its prefix', async () => {
  const text = (address) => [24, 16, 8, 0].map((shift) => (address >>> shift) & 255).join('.');
  const inputs = [fc.integer({ min: 2 ** 31, max: 2 ** 32 - 1 }), fc.nat(30), fc.nat(32)] as const;
  const property = fc.property(...inputs, (network, flipped, prefix) => {
    expect(isProxied(text(network ^ (1 << flipped)), `${text(network)}/${prefix}`)).toBe(31 - flipped < prefix);
  });
  await fc.assert(property, { seed: 17 });
});

test('upper case wins over lower case, and HTTP_PROXY is not for HTTPS', () => {
  expect(proxyFor('a.test', { HTTPS_PROXY: 'socks5://a:1', https_proxy: 'b:2' })).toBe('socks5://a:1');
  expect(proxyFor('a.test', { HTTPS_PROXY: '', https_proxy: 'me:secret@b:2' })).toBe('http://me:secret@b:2/');
  expect(proxyFor('a.test', { https_proxy: 'b:2', no_proxy: 'a.test' })).toBeUndefined();
  expect(proxyFor('a.test', { HTTP_PROXY: 'b:2' })).toBeUndefined();
});

test.each([
  'ftp://me:1234@a',
  'me:1234@a',
  'http://me:1234/5@a',
  'http://me:1234#@a',
  'http://me:1234%@a',
  'http://me:1234@',
])('%s is refused without being quoted', (url) =>
  expect(() => parseProxyUrl(url, 'HTTPS_PROXY')).toThrow(/^HTTPS_PROXY must be (?!.*1234)/),
);
