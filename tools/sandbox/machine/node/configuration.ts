import { parseAllDocuments } from 'yaml';
import { z } from 'zod';
import { CERTIFICATES_DIR } from '../../../../lib/api/kubeadm-config.ts';
import { parseDuration } from '../../../../lib/kube/duration.ts';
import { argsIn, fieldsOf, V1BETA4, type Fields } from '../../../../lib/kubeadm/format.ts';

/** The parts of kubeadm's documents that a sandbox machine acts on, with kubeadm's defaults, in either format. */

const Args = z
  .unknown()
  .optional()
  .transform((args): unknown => argsIn(V1BETA4, args) ?? [])
  .pipe(z.array(z.object({ name: z.string(), value: z.string().default('') })));
const Names = z.array(z.string()).default([]);
const Image = z.object({ imageRepository: z.string().optional(), imageTag: z.string().optional() });

const LocalEtcd = Image.extend({
  dataDir: z.string().default('/var/lib/etcd'),
  extraArgs: Args,
  serverCertSANs: Names,
  peerCertSANs: Names,
});
export type LocalEtcd = z.infer<typeof LocalEtcd>;

const ExternalEtcd = z.object({
  endpoints: z.array(z.string()).min(1),
  caFile: z.string().optional(),
  certFile: z.string().optional(),
  keyFile: z.string().optional(),
});
export type EtcdAccess = z.infer<typeof ExternalEtcd>;

export const ClusterSettings = z.object({
  kubernetesVersion: z.string().transform((version) => version.replace(/^v?/, 'v')),
  controlPlaneEndpoint: z.string().optional(),
  certificatesDir: z.literal(CERTIFICATES_DIR, 'another directory needs --machines real').optional(),
  imageRepository: z.string().default('registry.k8s.io'),
  /** In seconds. */
  certificateValidityPeriod: z.string().default('8760h').transform(parseDuration).pipe(z.number().positive()),
  networking: z
    .object({ dnsDomain: z.string().default('cluster.local'), serviceSubnet: z.string().default('10.96.0.0/12') })
    .prefault({}),
  etcd: z.object({ external: ExternalEtcd.optional(), local: LocalEtcd.prefault({}) }).prefault({}),
  apiServer: z
    .object({
      extraArgs: Args,
      extraEnvs: z.array(z.object({ name: z.string(), value: z.string().default('') })).default([]),
      certSANs: Names,
    })
    .prefault({}),
  controllerManager: z.object({ extraArgs: Args }).prefault({}),
  dns: Image.extend({ disabled: z.boolean().optional() }).prefault({}),
  proxy: z.object({ disabled: z.boolean().optional() }).prefault({}),
});
export type ClusterSettings = z.infer<typeof ClusterSettings>;

const ApiEndpoint = z.object({ bindPort: z.number().default(6443) }).prefault({});
const NodeSettings = z.object({
  nodeRegistration: z
    .object({
      name: z.string().optional(),
      taints: z
        .array(z.object({ key: z.string(), effect: z.string(), value: z.string().optional() }))
        .nullish()
        .transform((taints) => taints ?? [{ key: 'node-role.kubernetes.io/control-plane', effect: 'NoSchedule' }]),
    })
    .prefault({}),
  skipPhases: Names,
  patches: z.object({ directory: z.string().optional() }).prefault({}),
});
export type NodeSettings = z.infer<typeof NodeSettings>;

export const InitSettings = NodeSettings.extend({ localAPIEndpoint: ApiEndpoint });

export const JoinSettings = NodeSettings.extend({
  controlPlane: z.object({ localAPIEndpoint: ApiEndpoint }).optional(),
  discovery: z.object({ bootstrapToken: z.object({ apiServerEndpoint: z.string(), caCertHashes: Names }) }),
});

/** The document of one kind in a file of several. An absent one is empty, as it is to kubeadm. */
export function documentOf(text: string, kind: string): Fields {
  const documents = parseAllDocuments(text, { version: '1.1' });
  if (documents.some(({ errors }) => errors.length > 0)) throw new Error("kubeadm's configuration is not valid YAML");
  return documents.map((document) => fieldsOf(document.toJS())).find((fields) => fields['kind'] === kind) ?? { kind };
}

export function settingsOf<T>(schema: z.ZodType<T>, document: Fields): T {
  const result = schema.safeParse(document);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  throw new Error(`the ${String(document['kind'])} has an unusable ${issue?.path.join('.')}: ${issue?.message}`);
}
