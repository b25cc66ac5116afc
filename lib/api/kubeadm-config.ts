import { z } from 'zod';
import { KEY_ALGORITHMS } from '../pki/keys.ts';
import { extraEnvs } from './environment-variables.ts';
import { Arg, int32, text, timestamp } from './fields.ts';
import { BootstrapToken, Discovery } from './kubeadm-discovery.ts';
import { commands, MachineSetup } from './machine-setup.ts';

/** Cluster API's KubeadmConfig spec (v1beta2), with the same names. */

const args = (program: string): z.ZodOptional<z.ZodArray<typeof Arg>> =>
  z.array(Arg).max(100).optional().describe(`Further flags for ${program}.`);
const names = (description: string, most = 100): z.ZodOptional<z.ZodArray<z.ZodString>> =>
  z.array(text(253)).max(most).optional().describe(description);

const Volume = z.object({
  name: text(512).describe('Name of the volume in the Pod.'),
  hostPath: text(512).describe('Path on the machine.'),
  mountPath: text(512).describe('Path in the Pod.'),
  readOnly: z.boolean().optional().describe('Mounts it read-only.'),
  pathType: text().optional().describe('A hostPath type, such as `DirectoryOrCreate`.'),
});

const Component = z.object({
  extraArgs: args('this component'),
  extraVolumes: z.array(Volume).max(100).optional().describe('Paths of the machine to mount in its Pod.'),
  extraEnvs,
});

/** kubeadm's defaults. */
export const CERTIFICATES_DIR = '/etc/kubernetes/pki';
export const CERTIFICATE_DAYS = 365;

export const ETCD_CLIENT_FILES = {
  caFile: '/etc/kubernetes/pki/etcd/ca.crt',
  certFile: '/etc/kubernetes/pki/apiserver-etcd-client.crt',
  keyFile: '/etc/kubernetes/pki/apiserver-etcd-client.key',
} as const;

const ExternalEtcd = z.object({
  endpoints: z
    .array(text(512))
    .max(50)
    .optional()
    .describe(
      'Client URLs, each `https://host:port`. With `spec.etcdClusterRef`, leave them out: Quorate fills them in. A change replaces the machines.',
    ),
  caFile: text(512)
    .optional()
    .describe(`Where machines keep etcd's CA. The default is \`${ETCD_CLIENT_FILES.caFile}\`.`),
  certFile: text(512)
    .optional()
    .describe(
      `Where machines keep their client certificate for etcd. The default is \`${ETCD_CLIENT_FILES.certFile}\`.`,
    ),
  keyFile: text(512)
    .optional()
    .describe(`Where machines keep the key of that certificate. The default is \`${ETCD_CLIENT_FILES.keyFile}\`.`),
});

const LocalEtcd = z.object({
  imageRepository: text(512).optional().describe('Registry of the etcd image.'),
  imageTag: text().optional().describe('Tag of the etcd image.'),
  dataDir: text(512).optional().describe('Where etcd keeps its data.'),
  extraArgs: args('etcd'),
  extraEnvs,
  serverCertSANs: names('Further names for the server certificate.'),
  peerCertSANs: names('Further names for the peer certificate.'),
});

export const ClusterConfiguration = z.object({
  etcd: z
    .object({
      external: ExternalEtcd.optional().describe('etcd on other machines.'),
      local: LocalEtcd.optional().describe('Settings for stacked etcd.'),
    })
    .optional()
    .describe('Where etcd runs. With neither `external` nor `spec.etcdClusterRef`, it is stacked.'),
  controlPlaneEndpoint: text(512)
    .optional()
    .describe("Host and port of the API. The default is the Cluster's endpoint. It can't be changed."),
  apiServer: Component.extend({ certSANs: names('Further names for the serving certificate.') })
    .optional()
    .describe('Settings for kube-apiserver.'),
  controllerManager: Component.optional().describe('Settings for kube-controller-manager.'),
  scheduler: Component.optional().describe('Settings for kube-scheduler.'),
  dns: z
    .object({
      imageRepository: text(512).optional().describe('Registry of the CoreDNS image.'),
      imageTag: text(128)
        .regex(/^\w[\w.-]*$/)
        .optional()
        .describe('Tag of the CoreDNS image. The update waits until the Corefile suits that version.'),
    })
    .optional()
    .describe('The CoreDNS image. A change replaces no machine.'),
  certificatesDir: text(512)
    .optional()
    .describe(`Where machines keep their certificates. The default is \`${CERTIFICATES_DIR}\`. It can't be changed.`),
  imageRepository: text(512).optional().describe('Registry of the control-plane images.'),
  featureGates: z.record(z.string(), z.boolean()).optional().describe("kubeadm's feature gates."),
  certificateValidityPeriodDays: int32(1)
    .max(1095)
    .optional()
    .describe('Lifetime of the certificates that kubeadm signs.'),
  caCertificateValidityPeriodDays: int32(1)
    .max(36_500)
    .optional()
    .describe('Lifetime of new CAs. The default is 3650.'),
  encryptionAlgorithm: z.enum(KEY_ALGORITHMS).optional().describe('Algorithm of new keys. The default is `RSA-2048`.'),
});
export type ClusterConfiguration = z.infer<typeof ClusterConfiguration>;

const Taint = z.object({
  key: text(317).describe('Key of the taint.'),
  value: z.string().optional().describe('Its value.'),
  effect: text().describe('Its effect, such as `NoSchedule`.'),
  timeAdded: timestamp().optional().describe('When it was added, which matters only for `NoExecute`.'),
});

const seconds = (what: string): z.ZodOptional<z.ZodNumber> =>
  int32().optional().describe(`How long kubeadm waits for ${what}.`);

const localAPIEndpoint = z
  .object({
    advertiseAddress: text(39).optional().describe('The address to advertise.'),
    bindPort: int32(1).optional().describe('The port to serve on. The default is 6443.'),
  })
  .optional()
  .describe("This machine's own API server endpoint.");

const NodeSetup = z.object({
  nodeRegistration: z
    .object({
      name: text(253).optional().describe('Name of the Node, such as `{{ ds.meta_data.local_hostname }}`.'),
      criSocket: text(512).optional().describe('Socket of the container runtime.'),
      taints: z.array(Taint).max(100).optional().describe('Taints of the Node. An empty list means none.'),
      kubeletExtraArgs: args('the kubelet'),
      ignorePreflightErrors: names('Preflight checks that may fail.', 50),
      imagePullPolicy: z.enum(['Always', 'IfNotPresent', 'Never']).optional().describe('When kubeadm pulls images.'),
      imagePullSerial: z.boolean().optional().describe('Pulls one image at a time.'),
    })
    .optional()
    .describe('How the Node registers.'),
  skipPhases: names('Phases of kubeadm to skip.', 50),
  patches: z
    .object({ directory: text(512).optional().describe('Directory on the machine that holds the patches.') })
    .optional()
    .describe('Patches for the components that kubeadm sets up.'),
  timeouts: z
    .object({
      controlPlaneComponentHealthCheckSeconds: seconds('the components to be healthy'),
      kubeletHealthCheckSeconds: seconds('the kubelet to be healthy'),
      kubernetesAPICallSeconds: seconds('a call to the API'),
      etcdAPICallSeconds: seconds('a call to etcd'),
      tlsBootstrapSeconds: seconds("the kubelet's certificate"),
      discoverySeconds: seconds('discovery'),
    })
    .optional()
    .describe("kubeadm's timeouts."),
});

export const KubeadmConfigSpec = MachineSetup.extend({
  clusterConfiguration: ClusterConfiguration.optional().describe(
    "Settings that all machines share, kept in the workload cluster's `kubeadm-config` ConfigMap.",
  ),
  initConfiguration: NodeSetup.extend({
    localAPIEndpoint,
    bootstrapTokens: z
      .array(BootstrapToken)
      .max(100)
      .optional()
      .describe('Tokens that `kubeadm init` creates in a new cluster. A change replaces no machine.'),
  })
    .optional()
    .describe('Settings for the machine that runs `kubeadm init`.'),
  joinConfiguration: NodeSetup.extend({
    controlPlane: z.object({ localAPIEndpoint }).optional().describe('Settings of the joining control-plane instance.'),
    discovery: Discovery.optional().describe(
      'How a machine finds the cluster and comes to trust it. A change replaces no machine.',
    ),
    caCertPath: text(512)
      .optional()
      .describe(
        `Where kubeadm writes the CA's certificate for the kubelet. The default is \`${CERTIFICATES_DIR}/ca.crt\`.`,
      ),
  })
    .optional()
    .describe('Settings for the machines that run `kubeadm join`.'),
  preKubeadmCommands: commands('before kubeadm'),
  postKubeadmCommands: commands('after kubeadm'),
  verbosity: int32().optional().describe("kubeadm's log level."),
});
export type KubeadmConfigSpec = z.infer<typeof KubeadmConfigSpec>;
