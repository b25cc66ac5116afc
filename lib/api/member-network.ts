import { BlockList, isIP, isIPv6 } from 'node:net';
import { memoizeBy } from '../cache/memoize.ts';

/**
 * Which of a machine's addresses its etcd member uses. Quorate chooses for a member that joins, from the addresses that
 * the provider reports. A machine that starts a cluster chooses from its own. Both go by `preferredNetworks`.
 */

// 100.64.0.0/10 is left out, because on a second interface it is most often a VPN that the provider doesn't know of.
const PRIVATE = ['10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16', 'fc00::/7'];
const ANY = ['0.0.0.0/0', '::/0'];

/**
 * Groups of CIDRs, best first. `endpoints` are the URLs of the cluster's members, or in a restore of the old members. A
 * cluster stays on the network that it has, even a public one, because that is the one which its clients are known to reach.
 */
export function preferredNetworks(memberNetwork: string | undefined, endpoints: readonly string[] = []): string[][] {
  if (memberNetwork !== undefined) return [[memberNetwork]];
  const members = endpoints.map(hostOf).filter((host) => isIP(host));
  const onPrivate = members.filter((address) => isInAny(address, PRIVATE));
  const followed = onPrivate.length > 0 ? onPrivate : members;
  // Providers report no netmasks, so the usual sizes of a subnet and of a whole network stand in for them.
  const around = (v4: number, v6: number): string[] => followed.map((each) => `${each}/${isIPv6(each) ? v6 : v4}`);
  const isPublic = members.length > 0 && onPrivate.length === 0;
  return [around(24, 64), around(16, 48), isPublic ? [] : PRIVATE, ANY].filter((group) => group.length > 0);
}

/** The first address in the best group that has one. If private addresses were wanted, an earlier group than `ANY` says so. */
export function chooseAddress(addresses: readonly string[], networks: string[][]): string | undefined {
  const publicFirst = addresses.toSorted((a, b) => Number(isInAny(a, PRIVATE)) - Number(isInAny(b, PRIVATE)));
  return networks.flatMap((group) =>
    (group === ANY ? publicFirst : addresses).filter((each) => isInAny(each, group)),
  )[0];
}

const hostOf = (url: string): string => URL.parse(url)?.hostname.replace(/^\[|\]$/g, '') ?? '';
const isInAny = (address: string, cidrs: string[]): boolean => cidrs.some((cidr) => isIn(address, cidr));

const isIn = memoizeBy(
  (address: string, cidr: string) => `${address} ${cidr}`,
  (address, cidr): boolean => {
    const [base = '', bits] = cidr.split('/');
    if (isIP(address) === 0 || isIP(address) !== isIP(base)) return false;
    const family = isIPv6(base) ? 'ipv6' : 'ipv4';
    const network = new BlockList();
    network.addSubnet(base, Number(bits), family);
    return network.check(address, family);
  },
);

/** Every certificate that a member serves has these names. */
export const LOOPBACK_HOSTS = ['localhost', '127.0.0.1', '::1'];
