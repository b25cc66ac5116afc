import { forwarderSecretName, GROUP, LABEL, MANAGER, SECRET_TYPE } from '../../../lib/api/names.ts';
import { memberListMessage } from '../../../lib/etcd/member-list.ts';
import { withOwner } from '../../../lib/kube/objects.ts';
import { SECRETS } from '../../../lib/kube/resources.ts';
import { forwarderSecretData } from '../../../lib/kubeadm/etcd-forwarder.ts';
import { dialVoter, type StepContext, type StepDefinitions } from '../../effects/step.ts';
import { dialMember } from '../../observe/etcd.ts';

export const forwarderSteps = {
  // It replaces only the version that was observed. The Secret belongs to the Cluster, because a KubeadmControlPlane that
  // refers to it may outlast the EtcdCluster.
  'write-member-list': {
    claimed: true,
    quiet: true,
    describe: ({ list }) => `Write list ${list.number} of etcd's members for new control-plane machines`,
    async run({ list }, { clients, world: { key, cluster }, owner, forwarderSecret: stored }) {
      const metadata = {
        ...stored?.metadata,
        name: forwarderSecretName(key.name),
        namespace: key.namespace,
        labels: { ...stored?.metadata.labels, [LABEL.clusterName]: key.name, [LABEL.managedBy]: MANAGER },
        ownerReferences: withOwner({ metadata: stored?.metadata }, cluster ?? owner),
      };
      const content = { metadata, stringData: forwarderSecretData(list) };
      await (stored
        ? clients.kube.replace(SECRETS, { ...stored, ...content })
        : clients.kube.create(SECRETS, { ...content, type: SECRET_TYPE }));
    },
  },

  // It needs no claim, because no forwarder goes back to a lower number. It leaves no Event, because new endpoints have
  // one of their own, and the other lists only add routes, in as many batches as the machines happen to boot in.
  'send-member-list': {
    quiet: true,
    describe: ({ list }) => `Tell the control-plane machines to use ${list.voters.join(', ')} (list ${list.number})`,
    run({ list }, context) {
      const { clients, world, secrets } = context;
      const old = world.forwarders?.oldEtcd;
      const etcd = old ? dialMember(clients, world, secrets, old.route) : dialVoter(context);
      return etcd.leaveMessage(memberListMessage(list));
    },
  },
} satisfies StepDefinitions;

/** A new resource version makes a stalled worker's write fail. It might list a member that has been removed since. */
export async function fenceMemberList({ clients, world, forwarderSecret }: StepContext): Promise<void> {
  if (!forwarderSecret || world.forwarders?.secretProblem === 'taken') return;
  const { resourceVersion } = forwarderSecret.metadata;
  const annotations = { [`${GROUP}/fenced-version`]: resourceVersion };
  await clients.kube.patch(SECRETS, forwarderSecret.metadata, { metadata: { resourceVersion, annotations } });
}
