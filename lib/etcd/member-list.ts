import { httpsUrl } from './endpoints.ts';
import type { Message } from './messages.ts';

/**
 * With `endpointMode: Stable`, API servers dial fixed ports of their own machine, and a script there, the forwarder,
 * leads each port to a voter. This is what Quorate and the forwarders tell each other. Running machines depend on it, so
 * it is a stored format.
 */

export const STABLE_PORTS: readonly number[] = [2391, 2392, 2393];
export const STABLE_ENDPOINTS: readonly string[] = STABLE_PORTS.map((port) => httpsUrl('127.0.0.1', port));

/** Each of these ports of a control-plane machine leads to one etcd machine, for Quorate's port-forwards. */
export const ROUTE_PORTS = { first: 2400, last: 2463 } as const;

export interface MemberList {
  /** A forwarder takes a list only if its number is higher than that of the list it has. */
  number: number;
  /** In hexadecimal. It is absent if Quorate has not reached this etcd yet: the first answer then settles it. */
  clusterId?: string;
  /** The client URLs that API servers may use. */
  voters: string[];
  /** The port for each client URL at which an etcd machine may listen, be it a voter or not. */
  routes: Record<string, number>;
}

/** One line for each fact, so that a shell script can read it. */
export function formatMemberList({ number, clusterId, voters, routes }: MemberList): string {
  return [
    `number ${number}\n`,
    // etcd's HTTP gateway prints the ID in decimal.
    ...(clusterId === undefined ? [] : [`cluster ${BigInt(`0x${clusterId}`)}\n`]),
    ...voters.toSorted().map((url) => `voter ${url}\n`),
    ...Object.entries(routes)
      .map(([url, port]) => `route ${url} ${port}\n`)
      .toSorted(),
  ].join('');
}

const LIST = /^number (\d{1,15})\n(?:cluster (\d{1,20})\n)?((?:voter \S+\n)+)((?:route \S+ \d{4}\n)*)$/;

/** Returns `undefined` for text that is not a list. */
export function parseMemberList(text: string): MemberList | undefined {
  const [, number, cluster, voters, routes] = LIST.exec(text) ?? [];
  if (number === undefined) return undefined;
  const rows = (lines = ''): string[][] => lines.match(/.+/g)?.map((line) => line.split(' ')) ?? [];
  return {
    number: Number(number),
    ...(cluster === undefined ? {} : { clusterId: BigInt(cluster).toString(16) }),
    voters: rows(voters).map(([, url = '']) => url),
    routes: Object.fromEntries(rows(routes).map(([, url = '', port]) => [url, Number(port)])),
  };
}

const bodyOf = (list: MemberList): string => Buffer.from(formatMemberList(list)).toString('base64');

export function memberListMessage(list: MemberList): Message {
  return { kind: 'members', name: String(list.number), body: bodyOf(list) };
}

/** It quotes the whole list, so one that a restore has brought back counts for nothing. */
export function acknowledgementMessage(node: string, list: MemberList): Message {
  return { kind: 'acknowledged', name: node, body: bodyOf(list) };
}

/** The list that either kind of message holds. */
export function memberListIn({ body }: Message): MemberList | undefined {
  return parseMemberList(Buffer.from(body, 'base64').toString());
}
