import { KUBEADM_CONFIGS, type Machine } from '../../lib/api/cluster-api.ts';
import { memoizeBy } from '../../lib/cache/memoize.ts';
import {
  acknowledgementMessage,
  memberListIn,
  parseMemberList,
  STABLE_PORTS,
  type MemberList,
} from '../../lib/etcd/member-list.ts';
import { messageIn, roleName } from '../../lib/etcd/messages.ts';
import { secretText, type Secret } from '../../lib/kube/objects.ts';
import { SECRETS } from '../../lib/kube/resources.ts';
import { FORWARDER_KEYS } from '../../lib/kubeadm/etcd-forwarder.ts';
import { leave } from './etcd-messages.ts';
import { reach, serves } from './etcd.ts';
import { find } from './objects.ts';
import { changeServer } from './state.ts';
import type { Action, Etcd, Forwarder, Server, State, Transition } from './state.ts';

/** The service on a control-plane machine that leads the stable endpoints to etcd's members. */

const ROUND_MS = 1500;

/** The list among the files of bootstrap data that Quorate has rendered itself. */
const LIST_IN_DATA = /etcd-forwarder\/members"?\n(?:.*\n)*? +content: "?([\w+/=]+)/;

const parse = memoizeBy(String, parseMemberList);

export const listInSecret = (secret: Secret | undefined): MemberList | undefined =>
  parse(secretText(secret, FORWARDER_KEYS.members) ?? '');

/** The list that this role of etcd's holds, if it is a message from Quorate to the forwarders. */
export const listInRole = memoizeBy(String, (role: string): MemberList | undefined => {
  const message = messageIn(role);
  return message?.kind === 'members' ? memberListIn(message) : undefined;
});

/** The name of the Secret from which the bootstrap provider takes this Machine's list. */
export function listSecretOf(state: State, { spec: { bootstrap } }: Machine): string | undefined {
  if (bootstrap.dataSecretName !== undefined) return undefined;
  const files = find(state, KUBEADM_CONFIGS, bootstrap.configRef?.name ?? '')?.spec?.files;
  return files?.find(({ contentFrom }) => contentFrom?.secret?.key === FORWARDER_KEYS.members)?.contentFrom?.secret
    ?.name;
}

/** The list that this Machine would boot with, if it were powered on now. */
export function bootListOf(state: State, machine: Machine): MemberList | undefined {
  const referred = listSecretOf(state, machine);
  if (referred !== undefined) return listInSecret(find(state, SECRETS, referred));
  const data = secretText(find(state, SECRETS, machine.spec.bootstrap.dataSecretName ?? ''), 'value') ?? '';
  return parse(atob(LIST_IN_DATA.exec(data)?.[1] ?? ''));
}

/** Until a member has passed a probe, the ports lead to all that are listed. */
export const startForwarder = (list: MemberList): Forwarder => ({ list, uses: list.voters });

/** The client URL to which a port of this machine leads. */
export function forwardedTo({ forwarder }: Server, port: number): string | undefined {
  if (!forwarder) return undefined;
  const { uses, list } = forwarder;
  if (STABLE_PORTS.includes(port)) return uses[STABLE_PORTS.indexOf(port) % uses.length];
  return Object.keys(list.routes).find((url) => list.routes[url] === port);
}

/** The list in etcd that a forwarder with this list would take next. */
export function newerList({ id, roles = [] }: Etcd, own: Pick<MemberList, 'number'>): MemberList | undefined {
  return roles
    .flatMap((role) => listInRole(role) ?? [])
    .filter(({ number, clusterId }) => number > own.number && clusterId === id)
    .sort((a, b) => b.number - a.number)[0];
}

export function forwarderTransitions(state: State, transitions: Transition[]): void {
  for (const server of state.servers) {
    const { forwarder, outage, flaw } = server;
    if (!forwarder || forwarder.stopped || outage === 'power' || flaw === 'fails' || flaw === 'hangs') continue;
    const action = nextAction(state, server, forwarder);
    if (action) transitions.push({ name: `${server.machine} ${action[0]}`, ms: action[1], run: action[2] });
  }
}

function nextAction(state: State, server: Server, forwarder: Forwarder): Action | undefined {
  const { list, uses, pinned } = forwarder;
  const change = (changed: Partial<Forwarder>) => (): void =>
    changeServer(state, server, { forwarder: { ...forwarder, ...changed } });
  const answers = list.voters.flatMap((url) => {
    const contact = reach(state, url);
    return serves(contact) ? { url, contact } : [];
  });
  const clusterId = list.clusterId ?? pinned ?? answers[0]?.contact.etcd.id;
  const passed = answers.flatMap(({ url, contact }) => (contact.etcd.id === clusterId ? url : []));
  // If no member passes, the ports lead where they did, even to members that are no longer listed.
  if (passed.length > 0 && (passed.join() !== uses.join() || clusterId !== (list.clusterId ?? pinned)))
    return ['redirects its stable endpoints', ROUND_MS, change({ uses: passed, pinned: clusterId })];

  const contact = uses.map((url) => reach(state, url)).find((each) => serves(each) && each.etcd.id === clusterId);
  if (!contact) return undefined;
  const newer = newerList(contact.etcd, list);
  if (newer) return ['takes a new list', ROUND_MS, change({ list: newer })];
  if (passed.length === 0) return undefined;
  // It reads its name from the kubelet's client certificate, which it has once its Node has registered.
  const node = state.nodes.find(({ machine }) => machine === server.machine);
  const role = node && roleName(acknowledgementMessage(node.name, list));
  if (role === undefined || contact.etcd.roles?.includes(role)) return undefined;
  return ['acknowledges its list', 100, () => leave(contact, role)];
}
