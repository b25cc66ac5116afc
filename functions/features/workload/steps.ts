import { KEY_TITLES, ROTATION_ENTRIES, type Publication } from '../../../lib/api/rotation.ts';
import { withCaCert } from '../../../lib/kube/config.ts';
import type { Secret } from '../../../lib/kube/objects.ts';
import { CONFIG_MAPS, EVICTIONS, SECRETS } from '../../../lib/kube/resources.ts';
import { publicKeyHash } from '../../../lib/pki/keys.ts';
import { publicBlocksIn } from '../../../lib/pki/pem.ts';
import { unlessGone, workloadOf, type StepContext, type StepDefinitions } from '../../effects/step.ts';
import { kubeadmConfigChanges } from '../../kubeadm/config.ts';
import { CLUSTER_ROLE_BINDINGS, KUBEADM_BINDINGS } from '../../kubeadm/role-bindings.ts';
import { retiredKeys } from '../../model/key-users.ts';
import { ADDONS, readAddon } from '../../observe/addons.ts';
import { AGGREGATION_CAS, AGGREGATION_ENTRIES, CLUSTER_INFO } from '../../observe/cluster-info.ts';
import { keyRingIn } from '../../observe/key-ring.ts';
import { keyPairIn } from '../../observe/secrets.ts';
import { KUBEADM_CONFIG } from '../../observe/workload.ts';

export const workloadSteps = {
  // It is claimed because it changes the etcd endpoints that the next machine boots with.
  'sync-kubeadm-config': {
    claimed: true,
    describe: () => "Bring the workload's kubeadm-config up to date",
    async run(_, context) {
      const { workload, controlPlane } = context.world;
      if (!workload.reachable || !controlPlane) return;
      await workloadOf(context).patch(CONFIG_MAPS, KUBEADM_CONFIG, {
        metadata: { resourceVersion: workload.kubeadmConfig?.resourceVersion },
        data: kubeadmConfigChanges(context.world, controlPlane),
      });
    },
  },

  'update-cluster-info': {
    describe: ({ cas }) =>
      cas === 'all'
        ? "Put the present certificates of the cluster's CA into the workload's cluster-info"
        : "Leave only the CA that signs in the workload's cluster-info",
    async run({ cas }, context) {
      const { workload } = context.world;
      const { ca } = context.secrets;
      if (!workload.reachable || !workload.clusterInfo || !ca) return;
      // Worker nodes that join from now on get other CAs, so a note on the earlier ones must not outlive this change.
      if (keyRingIn(ca).state?.published) await notePublication(context, ca, undefined);
      const { resourceVersion, kubeconfig } = workload.clusterInfo;
      const { cert } = cas === 'all' ? keyPairIn(ca) : keyRingIn(ca).signer;
      const patch = { metadata: { resourceVersion }, data: { kubeconfig: withCaCert(kubeconfig, cert) } };
      await workloadOf(context).patch(CONFIG_MAPS, CLUSTER_INFO, patch);
    },
  },

  'note-published-key': {
    describe: ({ key }) => `Note that new worker nodes and Pods get what the next phase of ${KEY_TITLES[key]} needs`,
    async run(args, context) {
      const secret = context.secrets[args.key];
      if (secret) await notePublication(context, secret, { for: args.for, since: context.clients.now() });
    },
  },

  'evict-pod': {
    describe: ({ pod }) => `Evict the Pod ${pod} from its control-plane node, so that it gets the present keys`,
    async run({ pod, uid }, context) {
      const [namespace, name = ''] = pod.split('/');
      const eviction = { metadata: { namespace, name }, deleteOptions: { preconditions: { uid } } };
      await workloadOf(context).create(EVICTIONS, eviction).catch(unlessGone);
    },
  },

  'remove-dropped-ca': {
    describe: ({ key }) => `Tell aggregated API servers not to trust what was ${KEY_TITLES[key]} before its rotation`,
    async run({ key }, context) {
      const [workload, entry] = [workloadOf(context), AGGREGATION_ENTRIES[key]];
      const stored = await workload.get(CONFIG_MAPS, AGGREGATION_CAS);
      if (!stored) return;
      const dropped = retiredKeys(context.world, key);
      const kept = publicBlocksIn(stored.data?.[entry] ?? '').filter(
        (ca) => !dropped.includes(publicKeyHash(ca) ?? ''),
      );
      await workload.replace(CONFIG_MAPS, { ...stored, data: { ...stored.data, [entry]: kept.join('') } });
    },
  },

  'grant-role': {
    describe: ({ binding }) => `Create the ClusterRoleBinding ${binding}, which kubeadm expects`,
    async run({ binding }, context) {
      const draft = KUBEADM_BINDINGS.find(({ metadata }) => metadata.name === binding);
      if (draft) await workloadOf(context).create(CLUSTER_ROLE_BINDINGS, draft);
    },
  },

  'update-addon': {
    describe: ({ addon, image }) => `Give ${addon} the image ${image}`,
    async run({ addon, image }, context) {
      const workload = workloadOf(context);
      const object = structuredClone(await readAddon(workload, addon));
      const container = object?.spec.template.spec.containers.find(({ name }) => name === addon);
      if (!object || !container) return;
      container.image = image;
      await workload.replace(ADDONS[addon], object);
    },
  },
} satisfies StepDefinitions;

/** The Secret's resource version makes this fail if the rotation has moved on. */
function notePublication({ clients }: StepContext, secret: Secret, published?: Publication): Promise<Secret> {
  const stringData = { [ROTATION_ENTRIES.state]: JSON.stringify({ ...keyRingIn(secret).state, published }) };
  return clients.kube.replace(SECRETS, { ...secret, stringData });
}
