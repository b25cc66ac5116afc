import type { EtcdApi, ListedMember } from '../../../../lib/etcd/api.ts';
import { peerUrl } from '../../../../lib/etcd/endpoints.ts';
import { PODS } from '../../../../lib/kube/resources.ts';
import type { MachineRuntime } from '../runtime.ts';
import { keepTrying } from '../retry.ts';
import type { Plan } from '../node/plan.ts';

/** The annotation on etcd's Pods by which kubeadm finds the members. */
export const ADVERTISED_URLS = 'kubeadm.kubernetes.io/etcd.advertise-client-urls';

export interface Learner {
  initialCluster: string;
  /** Fails until the learner has caught up. */
  promote: () => Promise<void>;
}

type Connect = (endpoint: string) => EtcdApi;

/** Adds this machine to the member list, for as long as it takes etcd to allow that. */
export async function joinAsLearner(
  machine: MachineRuntime,
  plan: Plan,
  name: string,
  connect: Connect,
): Promise<Learner> {
  const kube = plan.admin.connect(plan.endpoint);
  const own = peerUrl(machine.address);
  const { id, members } = await keepTrying(machine, { to: 'join etcd as a learner', everyMs: 200 }, async () => {
    const pods = await kube.list(PODS, { namespace: 'kube-system', labelSelector: 'component=etcd' });
    const endpoints = pods.flatMap((pod) => pod.metadata.annotations?.[ADVERTISED_URLS] ?? []);
    const voter = await anyVoter(endpoints, connect);
    await voter.addLearner(own);
    const listed = await voter.listMembers();
    const self = listed.find((member) => member.peerUrls.includes(own));
    if (!self) throw new Error('the learner is not in the member list');
    return { id: self.id, members: listed };
  });

  // A starting member gives up if the peer that it asks has another list. A linearizable read brings each up to date.
  const voters = members.filter((member) => member.id !== id).flatMap((member) => member.clientUrls);
  await Promise.allSettled(voters.map((endpoint) => connect(endpoint).proveQuorum()));
  const entries = (member: ListedMember): string[] =>
    member.peerUrls.map((url) => `${member.id === id ? name : member.name || member.id}=${url}`);
  return {
    initialCluster: members.flatMap(entries).join(','),
    promote: async () => (await anyVoter(voters, connect)).promote(id),
  };
}

async function anyVoter(endpoints: string[], connect: Connect): Promise<EtcdApi> {
  if (endpoints.length === 0) throw new Error('the cluster has no etcd Pod');
  return Promise.any(endpoints.map(connect).map((member) => member.proveQuorum().then(() => member)));
}
