import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { endianness } from 'node:os';
import { UserError } from '../../lib/process/errors.ts';
import type { Layout } from './layout.ts';
import { runningProcesses } from './processes/pid-files.ts';

// Not the programs' usual ports, which a service of the host may hold on every address.
export const PORTS = {
  claim: 10_127,
  etcd: 12_379,
  etcdPeer: 12_380,
  apiServer: 16_443,
  redis: 16_379,
  webhook: 19_443,
  /** The first of consecutive ports, one for each of Cluster API's managers. */
  managerWebhooks: 19_444,
  dashboard: 13_000,
  storage: 19_000,
  /** Connections to `storage` are passed on to this port. */
  minio: 19_001,
  storageWebhook: 19_002,
  /** The first of consecutive ports, one for each of Quorate's processes. */
  metrics: 19_100,
} as const;

const FIRST_SUBNET = 10;
const SUBNETS = 240;
const HOSTS_PER_BLOCK = 254;
const FIRST_PUBLIC_BLOCK = 128;
const LISTENING = '0A';

/** A /16, such as one sandbox's 127.N.0.0/16. */
export class Network {
  /** The management cluster's address. */
  readonly host: string;
  readonly #prefix: string;
  #given = 0;

  /** `prefix` is the first two bytes, such as `127.10`. */
  constructor(prefix: string) {
    this.#prefix = prefix;
    this.host = `${prefix}.0.1`;
  }

  has(address: string): boolean {
    return address.startsWith(`${this.#prefix}.`);
  }

  /** An address that this sandbox has never given out before. */
  nextAddress(): string {
    const block = 1 + Math.floor(this.#given / HOSTS_PER_BLOCK);
    if (block >= FIRST_PUBLIC_BLOCK) throw new UserError('The sandbox has used up its addresses. Start a new one.');
    return `${this.#prefix}.${block}.${1 + (this.#given++ % HOSTS_PER_BLOCK)}`;
  }
}

/** A second address for the machine at `address`, from the upper half of its /16, which is given out in no other way. */
export function publicAddressFor(address: string): string {
  return address
    .split('.')
    .map((byte, index) => Number(byte) + (index === 2 ? FIRST_PUBLIC_BLOCK : 0))
    .join('.');
}

/** The network of another sandbox, or none if that sandbox is not running. */
export function networkOf(paths: Layout): Network[] {
  const address = runningProcesses(paths).find((one) => one.address !== null)?.address;
  return address ? [new Network(address.split('.', 2).join('.'))] : [];
}

/** The claim is a listening socket, so it is atomic and ends with this process. */
export async function claimNetwork(): Promise<Network> {
  const busy = subnetsInUse();
  const offset = randomInt(SUBNETS);
  for (let tried = 0; tried < SUBNETS; tried++) {
    const subnet = FIRST_SUBNET + ((offset + tried) % SUBNETS);
    const network = new Network(`127.${subnet}`);
    if (!busy.has(subnet) && (await claim(network.host))) return network;
  }
  throw new UserError(`No 127.N.0.0/16 is free. Stop a sandbox, or whatever holds port ${PORTS.claim}.`);
}

async function claim(host: string): Promise<boolean> {
  try {
    await once(createServer((socket) => socket.destroy()).listen(PORTS.claim, host), 'listening');
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EADDRINUSE') return false;
    throw error;
  }
}

/** A killed supervisor's claim is gone, but its programs may still be listening. */
function subnetsInUse(): Set<number> {
  const sockets = readFileSync('/proc/net/tcp', 'utf8')
    .split('\n')
    .map((line) => line.trim().split(/\s+/));
  const addresses = sockets
    .filter((fields) => fields[3] === LISTENING)
    .map((fields) => [...Buffer.from(fields[1]?.slice(0, 8) ?? '', 'hex')])
    .map((bytes) => (endianness() === 'LE' ? bytes.toReversed() : bytes));
  return new Set(addresses.filter(([first]) => first === 127).map(([, second = 0]) => second));
}
