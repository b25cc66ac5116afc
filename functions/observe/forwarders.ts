import type { ClusterKey } from '../../lib/api/cluster-key.ts';
import { forwarderSecretName, LABEL, MANAGER } from '../../lib/api/names.ts';
import type { EtcdApi, Message } from '../../lib/etcd/api.ts';
import { memberListIn, parseMemberList, STABLE_PORTS } from '../../lib/etcd/member-list.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import { isOwnedBy, secretText, type Secret } from '../../lib/kube/objects.ts';
import { SECRETS } from '../../lib/kube/resources.ts';
import { forwarderSecretData } from '../../lib/kubeadm/etcd-forwarder.ts';
import { isReachedThroughApi, type Route } from '../model/etcd.ts';
import { isListDelivered, needsMemberList, type Forwarders, type ListMessage } from '../model/forwarders.ts';
import { isListCurrent, wantedList } from '../model/member-list.ts';
import { votersOf } from '../model/members.ts';
import type { World } from '../model/world.ts';
import type { MessageReader } from './messages.ts';
import { podsWithForwarder } from './through-api.ts';

export const readForwarderSecret = (kube: KubeApi, { namespace, name }: ClusterKey): Promise<Secret | undefined> =>
  kube.get(SECRETS, { namespace, name: forwarderSecretName(name) });

export function describeForwarderSecret(secret: Secret | undefined, known: Pick<World, 'key' | 'cluster'>): Forwarders {
  if (!secret) return {};
  const { labels = {} } = secret.metadata;
  if (labels[LABEL.managedBy] !== MANAGER || labels[LABEL.clusterName] !== known.key.name)
    return { secretProblem: 'taken' };
  const list = parseMemberList(secretText(secret, 'members') ?? '');
  const hasContent =
    list !== undefined &&
    Object.entries(forwarderSecretData(list)).every(([key, text]) => secretText(secret, key) === text);
  const isSecretCurrent = hasContent && known.cluster !== undefined && isOwnedBy(secret, known.cluster);
  return { list, isSecretCurrent, ...(secret.immutable && { secretProblem: 'immutable' }) };
}

/** Adds the lists and acknowledgements in etcd. In a settled cluster it does so only if they have been read anyway. */
export async function observeListMessages(world: World, read: MessageReader): Promise<Forwarders | undefined> {
  const { forwarders, etcd, record } = world;
  if (!forwarders || !etcd.hasQuorum) return forwarders;
  // During a restore, the list may be for another etcd than the one that has answered.
  const wanted = wantedList(world);
  if (needsMemberList(world) && (!wanted || (wanted.clusterId ?? etcd.clusterId) !== etcd.clusterId)) return forwarders;
  const mayRemoveVoter = votersOf(etcd).some(({ endpoint }) => !record.etcd.endpoints.includes(endpoint));
  const isSettled = isListCurrent(world) && isListDelivered(world) && !mayRemoveVoter;
  const listed = isSettled && !etcd.messages ? undefined : await read();
  return { ...forwarders, messages: listed && listMessagesAmong(listed) };
}

const listMessagesAmong = (messages: Message[]): ListMessage[] =>
  messages
    .filter(({ kind }) => kind === 'members' || kind === 'acknowledged')
    .map((message) => ({ message, list: memberListIn(message) }));

/** Reads the old etcd's lists, through a stable port, while a restore may need the old API servers' way to the new etcd. */
export async function observeOldEtcd(world: World, dial: (route: Route) => EtcdApi): Promise<Forwarders['oldEtcd']> {
  const { restore } = world.record.etcd;
  if (restore?.phase !== 'building' || (world.etcd.hasQuorum && !isReachedThroughApi(world))) return undefined;
  for (const pod of podsWithForwarder(world)) {
    const route = { pod, port: STABLE_PORTS[0] };
    const listed = await dial(route)
      .listMessages()
      .catch(() => undefined);
    if (listed) return { route, messages: listMessagesAmong(listed) };
  }
  return undefined;
}
