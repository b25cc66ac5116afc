import { z } from 'zod';
import type { ControlPlane } from '../../../lib/api/control-plane.ts';
import type { EtcdCluster } from '../../../lib/api/etcd-cluster.ts';
import { EtcdMaintenanceSpec, type EtcdMaintenance } from '../../../lib/api/etcd-maintenance.ts';
import type { KubeadmControlPlane } from '../../../lib/api/kubeadm-control-plane.ts';
import { UserError } from '../../../lib/process/errors.ts';

/**
 * The API server checks an object against its schema only after mutation, so the webhook may be sent anything. These
 * shapes cover just the fields that admission reads. The full schemas would refuse values that mutation corrects, such
 * as a blank endpoint.
 */

/** `written` is the object in the request. `stored` is the one that it replaces, if this is an update. */
export type Write =
  | { kind: 'ControlPlane'; written: ControlPlane; stored?: ControlPlane }
  | { kind: 'EtcdCluster'; written: EtcdCluster; stored?: EtcdCluster };

const partial = (shape: z.ZodRawShape): z.ZodType => z.object(shape).partial().optional();
const text = z.string();
const texts = z.array(text);
const labelled = { labels: z.record(text, text), annotations: z.record(text, text) };
const extraArgs = z.array(z.object({ name: text, value: text.optional() }));
const component = partial({ extraArgs });
const node = partial({ nodeRegistration: partial({ kubeletExtraArgs: extraArgs, ignorePreflightErrors: texts }) });
const machineSetup = { files: z.array(z.object({ path: text })), users: z.array(z.object({ name: text })) };
const members = z.array(
  z.object({ id: text, machine: text.optional(), version: text.optional(), endpoint: text.optional() }),
);

const metadata = z
  .object({ ...labelled, name: text, finalizers: texts, ownerReferences: z.array(z.object({})) })
  .partial();
const machineSpec = { version: text, infrastructureRef: partial({ apiGroup: text, kind: text }) };
const common = {
  version: text,
  replicas: z.number().optional(),
  machineTemplate: z.object({ metadata: partial(labelled), spec: z.object(machineSpec).partial() }),
  rollout: partial({ after: text, strategy: partial({ rollingUpdate: partial({}) }) }),
};

const backup = partial({ schedule: text, storage: z.object({}) });
const etcd = {
  ...common,
  backup,
  extraArgs: extraArgs.optional(),
  extraSANs: texts.optional(),
  memberNetwork: text.optional(),
  bootstrap: partial(machineSetup),
};

const ControlPlaneShape = z.object({
  kind: z.literal('ControlPlane'),
  metadata,
  spec: z.object({
    ...common,
    etcdClusterRef: z.object({ name: text.min(1) }).optional(),
    stackedEtcd: partial({ backup }),
    etcdClusterTemplate: z
      .object({
        spec: z.object({
          ...etcd,
          machineTemplate: partial({ metadata: partial(labelled), spec: partial(machineSpec) }),
        }),
      })
      .optional(),
    kubeadmConfigSpec: partial({
      ...machineSetup,
      initConfiguration: node,
      joinConfiguration: node,
      clusterConfiguration: partial({
        controlPlaneEndpoint: text,
        apiServer: component,
        controllerManager: component,
        scheduler: component,
        etcd: partial({
          external: partial({ endpoints: texts }),
          local: partial({ extraArgs, extraEnvs: extraArgs, imageTag: text }),
        }),
      }),
    }),
  }),
  status: partial({ replicas: z.number(), etcdMembers: members }),
});

const EtcdClusterShape = z.object({
  kind: z.literal('EtcdCluster'),
  metadata,
  spec: z.object({ ...etcd, clusterName: text }),
  status: partial({ replicas: z.number(), endpoints: texts, members }),
});

const KubeadmControlPlaneShape = z.object({
  kind: z.literal('KubeadmControlPlane'),
  metadata,
  spec: z.object({
    version: text.optional(),
    kubeadmConfigSpec: partial({
      initConfiguration: node,
      clusterConfiguration: partial({ etcd: partial({ external: partial({ endpoints: texts }) }) }),
    }),
  }),
});

// A Scale leaves out `replicas` when it is 0.
const ScaleShape = z.object({ spec: z.object({ replicas: z.int().default(0) }).prefault({}) });

function guard<T>(shape: z.ZodType): (object: unknown) => object is T {
  const compiled = z.compile(shape);
  return (object): object is T => z.validate(compiled, object);
}

const isControlPlane = guard<ControlPlane>(ControlPlaneShape);
const isEtcdCluster = guard<EtcdCluster>(EtcdClusterShape);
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

const MaintenanceShape = z.object({ metadata, spec: EtcdMaintenanceSpec });

/** No webhook mutates an EtcdMaintenance, so the whole schema applies. */
export const isWholeMaintenance = (object: unknown): object is EtcdMaintenance =>
  MaintenanceShape.safeParse(object).success;
