import { z } from 'zod';
import type { ControlPlane } from '../../../lib/api/control-plane.ts';
import type { EtcdCluster } from '../../../lib/api/etcd-cluster.ts';
import type { KubeadmControlPlane } from '../../../lib/api/kubeadm-control-plane.ts';
import { UserError } from '../../../lib/process/errors.ts';

/**
 * The API server checks an object against its schema only after mutation, so anything may arrive. These shapes cover
 * just what admission reads. The full schemas would refuse what mutation is there to mend, such as a blank endpoint.
 */

export type Write =
  | { kind: 'ControlPlane'; written: ControlPlane; stored?: ControlPlane }
  | { kind: 'EtcdCluster'; written: EtcdCluster; stored?: EtcdCluster };

const some = (shape: z.ZodRawShape): z.ZodType => z.object(shape).partial().optional();
const text = z.string();
const texts = z.array(text);
const labelled = { labels: z.record(text, text), annotations: z.record(text, text) };
const extraArgs = z.array(z.object({ name: text, value: text.optional() }));
const component = some({ extraArgs });
const node = some({ nodeRegistration: some({ kubeletExtraArgs: extraArgs, ignorePreflightErrors: texts }) });
const host = { files: z.array(z.object({ path: text })), users: z.array(z.object({ name: text })) };
const members = z.array(
  z.object({ id: text, machine: text.optional(), version: text.optional(), endpoint: text.optional() }),
);

const metadata = z
  .object({ ...labelled, name: text, finalizers: texts, ownerReferences: z.array(z.object({})) })
  .partial();
const common = {
  version: text,
  replicas: z.number().optional(),
  machineTemplate: z.object({ metadata: some(labelled), spec: z.object({ version: text.optional() }) }),
  rollout: some({ after: text, strategy: some({ rollingUpdate: some({}) }) }),
};

const backup = some({ schedule: text, storage: z.object({}) });
const etcd = { ...common, backup, extraArgs: extraArgs.optional(), extraSANs: texts.optional(), bootstrap: some(host) };

const ControlPlaneShape = z.object({
  kind: z.literal('ControlPlane'),
  metadata,
  spec: z.object({
    ...common,
    etcdClusterRef: z.object({ name: text.min(1) }).optional(),
    stackedEtcd: some({ backup }),
    etcdClusterTemplate: z
      .object({
        spec: z.object({ ...etcd, machineTemplate: some({ metadata: some(labelled), spec: some({ version: text }) }) }),
      })
      .optional(),
    kubeadmConfigSpec: some({
      ...host,
      initConfiguration: node,
      joinConfiguration: node,
      clusterConfiguration: some({
        controlPlaneEndpoint: text,
        apiServer: component,
        controllerManager: component,
        scheduler: component,
        etcd: some({
          external: some({ endpoints: texts }),
          local: some({ extraArgs, extraEnvs: extraArgs, imageTag: text }),
        }),
      }),
    }),
  }),
  status: some({ replicas: z.number(), etcdMembers: members }),
});

const EtcdClusterShape = z.object({
  kind: z.literal('EtcdCluster'),
  metadata,
  spec: z.object({ ...etcd, clusterName: text }),
  status: some({ replicas: z.number(), endpoints: texts, members }),
});

const KubeadmControlPlaneShape = z.object({
  kind: z.literal('KubeadmControlPlane'),
  metadata,
  spec: z.object({
    version: text.optional(),
    kubeadmConfigSpec: some({
      initConfiguration: node,
      clusterConfiguration: some({ etcd: some({ external: some({ endpoints: texts }) }) }),
    }),
  }),
});

// A count of 0 is left out on the wire.
const ScaleShape = z.object({ spec: z.object({ replicas: z.int().default(0) }).prefault({}) });

function guard<T>(shape: z.ZodType): (object: unknown) => object is T {
  const compiled = z.compile(shape);
  return (object): object is T => z.validate(compiled, object);
}

export const isControlPlane = guard<ControlPlane>(ControlPlaneShape);
export const isEtcdCluster = guard<EtcdCluster>(EtcdClusterShape);
export const isKubeadmControlPlane = guard<KubeadmControlPlane>(KubeadmControlPlaneShape);

export function writeOf(kind: string, written: unknown, old: unknown): Write | undefined {
  if (kind === 'ControlPlane' && isControlPlane(written))
    return { kind, written, stored: isControlPlane(old) ? old : undefined };
  if (kind === 'EtcdCluster' && isEtcdCluster(written))
    return { kind, written, stored: isEtcdCluster(old) ? old : undefined };
  return undefined;
}

export function requestedReplicas(scale: unknown): number {
  const parsed = ScaleShape.safeParse(scale);
  if (!parsed.success) throw new UserError('request.object does not match the schema of Scale.');
  return parsed.data.spec.replicas;
}
