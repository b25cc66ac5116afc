import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { promisify } from 'node:util';
import { PEER_PORT } from '../../../lib/etcd/endpoints.ts';
import { Network } from '../network.ts';

/** Guests and load balancers share one bridge, in a network namespace that has no uplink. */

export const BRIDGE = 'machines';
/** The guests' default route, and the address from which Quorate reaches them. */
export const GATEWAY = '10.77.0.1';
/** The image's containerd is set up with this too. */
export const REGISTRY = { host: '10.77.0.2', port: 5000 };

/** What a machine can be cut off from, and the packets that are then dropped. */
export const PARTITIONS = {
  all: [''],
  peers: [`tcp sport ${PEER_PORT}`, `tcp dport ${PEER_PORT}`],
  quorate: [`ip saddr ${GATEWAY}`, `ip daddr ${GATEWAY}`],
};
export type Partition = keyof typeof PARTITIONS;

export const guestNetwork = (): Network => new Network('10.77');

/**
 * Derives a guest's network settings from its address. Its MAC address is fixed, or ARP caches would go stale at each
 * boot.
 */
export function interfaceOf(address: string): { index: number; link: string; mac: string; podCidr: string } {
  const [block = 0, host = 0] = address.split('.').slice(2).map(Number);
  const hex = (byte: number): string => byte.toString(16).padStart(2, '0');
  return {
    index: block * 256 + host,
    link: `guest${block}x${host}`,
    mac: `02:77:00:00:${hex(block)}:${hex(host)}`,
    podCidr: `100.${64 + block}.${host}.0/24`,
  };
}

/** The supervisor calls this once it is in the sandbox's network namespace. */
export async function createBridge(): Promise<void> {
  const uplink = Object.keys(networkInterfaces()).find(
    (name) => !['lo', BRIDGE].includes(name) && !name.startsWith('guest'),
  );
  if (uplink) throw new Error(`Real machines need a network namespace with no uplink, and this one has ${uplink}.`);
  // A caller that brings its own namespace may have run another sandbox in it.
  await ip(`link delete dev ${BRIDGE}`).catch(() => {});
  await nft(['add table bridge private', 'delete table bridge private']);
  await ip('link set lo up');
  // Without an address of its own, a bridge takes that of one of its ports, and changes it as they come and go.
  await ip(`link add name ${BRIDGE} address ${interfaceOf(GATEWAY).mac} up type bridge`);
  for (const address of [GATEWAY, REGISTRY.host]) await addAddress(address);
  writeFileSync('/proc/sys/net/ipv4/ip_forward', '1');
}

export function addAddress(address: string): Promise<void> {
  return ip(`address replace ${address}/16 dev ${BRIDGE}`);
}

export function routePodsTo(address: string): Promise<void> {
  return ip(`route replace ${interfaceOf(address).podCidr} via ${address}`);
}

/** The nftables commands that replace a guest's partition. They filter on the bridge, so they outlast its reboots. */
export function partitionRules(address: string, partition: Partition | undefined): string {
  const { link } = interfaceOf(address);
  const chain = (hook: string, direction: string): string[] => [
    `add chain bridge ${link} ${hook} { type filter hook ${hook} priority 0; }`,
    ...(partition ? PARTITIONS[partition] : []).map(
      (packets) => `add rule bridge ${link} ${hook} ${direction} "${link}" ${packets} drop`,
    ),
  ];
  const emptyTable = [`add table bridge ${link}`, `flush table bridge ${link}`];
  return [...emptyTable, ...chain('prerouting', 'iifname'), ...chain('postrouting', 'oifname')].join('\n');
}

/**
 * Drops every TCP connection that the management cluster opens to a guest. The load balancer has another address, and
 * the guest can still open connections itself.
 */
export async function makePrivate(address: string): Promise<void> {
  const { link } = interfaceOf(address);
  await nft([
    'add table bridge private',
    'add chain bridge private postrouting { type filter hook postrouting priority 0; }',
    `add rule bridge private postrouting oifname "${link}" ip saddr ${GATEWAY} tcp flags & (syn | ack) == syn drop`,
  ]);
}

async function nft(commands: string[]): Promise<void> {
  await promisify(execFile)('nft', [commands.join('\n')], { timeout: 30_000 });
}

async function ip(words: string): Promise<void> {
  await promisify(execFile)('ip', words.split(' '), { timeout: 30_000 });
}
