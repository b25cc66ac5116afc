import type { ClusterKey } from '../../lib/api/cluster-key.ts';
import { forwarderSecretName, LABEL, MANAGER } from '../../lib/api/names.ts';
import { memberListIn, parseMemberList } from '../../lib/etcd/member-list.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import { isOwnedBy, secretText, type Secret } from '../../lib/kube/objects.ts';
import { SECRETS } from '../../lib/kube/resources.ts';
import { forwarderSecretData } from '../../lib/kubeadm/etcd-forwarder.ts';
import { isListDelivered, needsMemberList, type Forwarders } from '../model/forwarders.ts';
import { isListCurrent, wantedList } from '../model/member-list.ts';
import { votersOf } from '../model/members.ts';
import type { World } from '../model/world.ts';
import type { MessageReader } from './messages.ts';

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
  const messages = listed?.filter(({ kind }) => kind === 'members' || kind === 'acknowledged');
  return { ...forwarders, messages: messages?.map((message) => ({ message, list: memberListIn(message) })) };
}
