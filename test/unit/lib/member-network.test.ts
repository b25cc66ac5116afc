import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { chooseAddress, preferredNetworks } from '../../../lib/api/member-network.ts';
import { peerUrl } from '../../../lib/etcd/endpoints.ts';

const choose = (addresses, members = [], network?) =>
  chooseAddress(addresses, preferredNetworks(network, members.map(peerUrl)));

test.for([
  ['a private address before a public one', ['203.0.113.9', '10.0.0.9'], [], '10.0.0.9'],
  ['a private IPv6 address', ['2001:db8::9', 'fd00::9'], [], 'fd00::9'],
  ['the first of two private ones', ['192.168.0.9', '10.0.0.9'], [], '192.168.0.9'],
  ['a public one if there is no other', ['host.example', '203.0.113.9'], [], '203.0.113.9'],
  ['none just outside the private ranges', ['203.0.113.9', '172.32.0.9', '100.64.0.9'], [], '203.0.113.9'],
  ["the members' subnet", ['10.0.1.9', '10.0.2.9'], ['10.0.2.1'], '10.0.2.9'],
  ["the members' network, in another zone", ['10.1.3.9', '10.2.3.9'], ['10.2.1.1', '10.2.2.1'], '10.2.3.9'],
  ['the primary address, not the nearest', ['10.0.2.200', '10.0.2.2'], ['10.0.2.1'], '10.0.2.200'],
  ["the members' IPv6 subnet", ['10.0.0.9', 'fd00:1::9'], ['fd00:1::1'], 'fd00:1::9'],
  ['a public one, if the members are there', ['10.0.0.9', '203.0.113.9'], ['203.0.113.1'], '203.0.113.9'],
  ['a public one, if public members are far off', ['10.0.0.9', '198.51.100.9'], ['203.0.113.1'], '198.51.100.9'],
  ['a private one, if members have both', ['203.0.113.9', '10.7.0.9'], ['203.0.113.1', '10.0.0.2'], '10.7.0.9'],
  ['a private one, if members have names', ['203.0.113.9', '10.0.0.9'], ['etcd.example'], '10.0.0.9'],
  ['no name', ['host.example'], [], undefined],
])('by default a member gets %s', ([, addresses, members, chosen]) => {
  expect(choose(addresses, members)).toBe(chosen);
});

test.for([
  ['203.0.113.0/24', '203.0.113.9'],
  ['203.0.113.77/24', '203.0.113.9'],
  ['::/0', 'fd00::9'],
  ['192.168.0.0/16', undefined],
])('with the network %s, it gets %s wherever the members are', ([network, chosen]) => {
  expect(choose(['10.0.0.9', '203.0.113.9', 'fd00::9'], ['10.0.0.1'], network)).toBe(chosen);
});

test('a new member is on the network of the first, in whatever order its addresses are reported', async () => {
  const networks = fc.shuffledSubarray(['10.0.1', '10.0.2', '172.16.0', '192.168.5', '203.0.113'], { minLength: 1 });
  const property = fc.property(networks, fc.nat(), (all, index) => {
    const used = all[index % all.length];
    const addresses = all.map((network) => `${network}.9`);
    expect(choose(addresses, [`${used}.1`])).toBe(`${used}.9`);
  });
  await fc.assert(property, { seed: 17 });
});
