import { z } from 'zod';
import { normalizeEndpoints } from '../etcd/endpoints.ts';
import type { KubeObject } from '../kube/objects.ts';
import { resource } from '../kube/resources.ts';
import { MaintenanceWindow } from './maintenance-window.ts';
import { BackupPolicy, maintenanceStatus, Defragmentation, lifetimeSeconds } from './maintenance.ts';
import { EtcdClusterSpec, EtcdClusterStatus, MemberStatus } from './etcd-cluster.ts';
import {
  commonStatus,
  deletionPolicy,
  rolloutPaused,
  InfrastructureRef,
  int32,
  MachineMetadata,
  objectName,
  rolloutAfter,
  text,
  timestamp,
  version,
} from './fields.ts';
import { ETCD_CLIENT_FILES, KubeadmConfigSpec } from './kubeadm-config.ts';
import { API_VERSION } from './names.ts';
import { Remediation } from './remediation.ts';
import { ControlPlaneRotation, rotationStatuses } from './rotation.ts';

export const MachineDeletion = z.object({
  nodeDrainTimeoutSeconds: int32().optional().describe('How long a drain may take. The default is no limit.'),
  nodeVolumeDetachTimeoutSeconds: int32()
    .optional()
    .describe('How long volumes may take to detach. The default is no limit.'),
  nodeDeletionTimeoutSeconds: int32().optional().describe('How long to try deleting the Node. The default is 10.'),
});
export type MachineDeletion = z.infer<typeof MachineDeletion>;

const QUALIFIED_NAME =
  /^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/)?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$/;
const keyedBy = (...keys: string[]): Record<string, unknown> => ({
  'x-kubernetes-list-type': 'map',
  'x-kubernetes-list-map-keys': keys,
});

export const ReadinessGate = z.object({
  conditionType: text(316).regex(QUALIFIED_NAME).describe('The type of a condition of the Machine.'),
  polarity: z
    .enum(['Positive', 'Negative'])
    .optional()
    .describe('With `Positive`, the default, the condition has to be true. With `Negative`, it has to be false.'),
});
export type ReadinessGate = z.infer<typeof ReadinessGate>;

export const MachineTaint = z.object({
  key: text(317).regex(QUALIFIED_NAME).describe('Key of the taint.'),
  value: text(63)
    .regex(/^([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$/)
    .optional()
    .describe('Its value.'),
  effect: z.enum(['NoSchedule', 'PreferNoSchedule', 'NoExecute']).describe('Its effect.'),
  propagation: z
    .enum(['Always', 'OnInitialization'])
    .describe('With `Always`, Cluster API keeps the taint on the Node. With `OnInitialization`, it adds it once.'),
});
export type MachineTaint = z.infer<typeof MachineTaint>;

const MachineNaming = z.object({
  template: text()
    .regex(/\{\{ *\.random *\}\}/, 'It needs {{ .random }}, which keeps the names apart')
    .optional()
    .describe(
      "It must have `{{ .random }}`, which becomes 5 characters. It may have `{{ .cluster.name }}`, and `{{ .kubeadmControlPlane.name }}` for this object's name. A name of over 63 characters is cut to 58, and gets the 5 at its end.",
    ),
});

const Strategy = z.object({
  type: z.enum(['RollingUpdate']).describe('The only strategy is `RollingUpdate`.'),
  rollingUpdate: z
    .object({
      maxSurge: int32()
        .optional()
        .describe(
          'How many machines there may be beyond `replicas`. With 1, the default, a new machine is added before an old one is removed. With 0, an old one is removed first. With external etcd, this many new machines boot together. Stacked etcd allows at most 2, with which the next machine boots while the last one is destroyed.',
        ),
    })
    .optional()
    .describe('Settings of the rolling update.'),
});

export const StackedEtcd = z.object({
  access: z
    .enum(['PortForward', 'Direct'])
    .optional()
    .describe(
      "How Quorate reaches the members. `PortForward`, the default, goes through the workload cluster's API server. `Direct` connects to port 2379 of each machine.",
    ),
  certificateAuthority: z
    .enum(['Generated', 'Workload'])
    .optional()
    .describe(
      "Who creates etcd's CA for a new cluster. With `Generated`, the default, Quorate does. With `Workload`, the control-plane machines do, and publish it in the workload cluster's Secret `kube-system/cluster-etcd`.",
    ),
  backup: BackupPolicy.optional(),
  initialBackup: EtcdClusterSpec.shape.initialBackup,
  defragmentation: Defragmentation.optional(),
});

const etcdMachines = EtcdClusterSpec.shape.machineTemplate.shape;

const EtcdClusterTemplate = z.object({
  spec: EtcdClusterSpec.omit({ clusterName: true })
    .extend({
      machineTemplate: z
        .object({ ...etcdMachines, spec: etcdMachines.spec.partial().optional().describe('The spec of each Machine.') })
        .optional()
        .describe('The template for the Machines.'),
    })
    .describe(
      "An EtcdCluster's spec, without `clusterName`. The default of `machineTemplate.spec.infrastructureRef` is the ControlPlane's own.",
    ),
});

export const ControlPlaneSpec = z.object({
  replicas: int32(1).optional().describe('Number of machines, which must be odd with stacked etcd. The default is 1.'),
  version: version().describe('Kubernetes version, such as `v1.34.3`. A change replaces the machines.'),
  etcdClusterRef: z
    .object({ name: objectName(63).describe('Name of the EtcdCluster, in this namespace.') })
    .optional()
    .describe('The EtcdCluster that holds the data. Quorate keeps the API servers pointed at its members.'),
  etcdClusterTemplate: EtcdClusterTemplate.optional().describe(
    "Quorate creates an EtcdCluster from this template and keeps it up to date, which is how a ClusterClass gets external etcd. `etcdClusterRef` then defaults to the ControlPlane's own name.",
  ),
  stackedEtcd: StackedEtcd.optional().describe('How Quorate manages stacked etcd. A change replaces no machine.'),
  machineTemplate: z
    .object({
      metadata: MachineMetadata.optional(),
      spec: z
        .object({
          infrastructureRef: InfrastructureRef,
          deletion: MachineDeletion.optional().describe(
            'Timeouts for deleting a Machine. A change is copied to the Machines, and replaces none.',
          ),
          readinessGates: z
            .array(ReadinessGate)
            .max(32)
            .meta(keyedBy('conditionType'))
            .optional()
            .describe(
              'Further conditions that a Machine needs to be `Ready`. A change is copied to the Machines, and replaces none.',
            ),
          taints: z
            .array(MachineTaint)
            .max(64)
            .meta(keyedBy('key', 'effect'))
            .optional()
            .describe(
              "Taints for the Nodes, which need Cluster API's feature gate `MachineTaintPropagation`. A change is copied to the Machines, and replaces none.",
            ),
        })
        .describe('The spec of each Machine.'),
    })
    .describe('The template for the Machines.'),
  machineNaming: MachineNaming.optional().describe(
    'How new Machines are named. The default is `<cluster>-<hash>-cp-<number>`. A change replaces none.',
  ),
  kubeadmConfigSpec: KubeadmConfigSpec.optional().describe('How the machines are set up. A change replaces them.'),
  rollout: z
    .object({
      after: rolloutAfter.optional(),
      before: z
        .object({
          certificatesExpiryDays: int32(7)
            .optional()
            .describe(
              'A machine is replaced this many days before its certificates expire. By default, it is replaced after two thirds of their life.',
            ),
        })
        .optional()
        .describe('When machines are replaced to renew their certificates.'),
      paused: rolloutPaused.optional(),
      strategy: Strategy.optional().describe('How machines are replaced.'),
    })
    .optional()
    .describe('When and how machines are replaced.'),
  maintenanceWindow: MaintenanceWindow.optional(),
  remediation: Remediation.optional(),
  kubeconfig: z
    .object({
      lifetimeSeconds: lifetimeSeconds(
        'How long the client certificate in the kubeconfig is valid. The default is one year.',
      ),
    })
    .optional()
    .describe("The Secret `<cluster>-kubeconfig`, which is renewed half way through its certificate's life."),
  rotation: ControlPlaneRotation.optional(),
  deletionPolicy: deletionPolicy.optional(),
});
export type ControlPlaneSpec = z.infer<typeof ControlPlaneSpec>;

export const ControlPlaneStatus = z.object({
  ...commonStatus,
  availableReplicas: int32().optional().describe('The number of ready machines whose Machine is `Available`.'),
  initialization: z
    .object({
      controlPlaneInitialized: z
        .boolean()
        .optional()
        .describe("Whether the workload cluster's API has answered at least once."),
    })
    .optional()
    .describe("Progress of the cluster's initialization, which Cluster API reads."),
  lastRemediation: z
    .object({
      machine: text(253).describe('The Machine that was deleted.'),
      time: timestamp().describe('When it was deleted.'),
      retryCount: int32().describe('How many replacements in a row had failed by then.'),
    })
    .optional()
    .describe('The last repair.'),
  clusterID: text(16).optional().describe("With stacked etcd, etcd's cluster ID, in hexadecimal."),
  recovery: EtcdClusterStatus.shape.recovery,
  etcdMembers: z.array(MemberStatus).optional().describe("With stacked etcd, etcd's own member list."),
  ...maintenanceStatus,
  rotations: rotationStatuses,
  version: text().optional().describe('The lowest Kubernetes version among the machines.'),
  versions: z
    .array(
      z.object({
        version: text().describe('A Kubernetes version.'),
        replicas: int32(1).describe('The number of machines with this version.'),
      }),
    )
    .optional()
    .describe('Machines by version, lowest first.'),
});
export type ControlPlaneStatus = z.infer<typeof ControlPlaneStatus>;

export interface ControlPlane extends KubeObject {
  kind: 'ControlPlane';
  spec: ControlPlaneSpec;
  status?: ControlPlaneStatus;
}

export const CONTROL_PLANES = resource<ControlPlane>(API_VERSION, 'ControlPlane');

/** `managed`: an EtcdCluster. `unmanaged`: someone else's etcd. `stacked`: a member on each control-plane machine. */
export type EtcdMode = 'managed' | 'unmanaged' | 'stacked';

export function etcdMode(spec: ControlPlaneSpec): EtcdMode {
  if (spec.etcdClusterRef) return 'managed';
  return spec.kubeadmConfigSpec?.clusterConfiguration?.etcd?.external ? 'unmanaged' : 'stacked';
}

export function specEndpoints(spec: ControlPlaneSpec): string[] {
  return normalizeEndpoints(spec.kubeadmConfigSpec?.clusterConfiguration?.etcd?.external?.endpoints ?? []);
}

/** Returns the spec with these etcd endpoints, normalized, and with default paths for etcd's client files. */
export function withEndpoints(spec: ControlPlaneSpec, endpoints: readonly string[]): ControlPlaneSpec {
  const { kubeadmConfigSpec: kubeadm } = spec;
  const { etcd } = kubeadm?.clusterConfiguration ?? {};
  const { endpoints: _, ...files } = { ...ETCD_CLIENT_FILES, ...etcd?.external };
  const external = endpoints.length === 0 ? files : { ...files, endpoints: normalizeEndpoints(endpoints) };
  const clusterConfiguration = { ...kubeadm?.clusterConfiguration, etcd: { ...etcd, external } };
  return { ...spec, kubeadmConfigSpec: { ...kubeadm, clusterConfiguration } };
}

/** Returns the spec with its external etcd, if it has one, in the form that `withEndpoints` gives. */
export function normalizeEtcd(spec: ControlPlaneSpec): ControlPlaneSpec {
  return etcdMode(spec) === 'stacked' ? spec : withEndpoints(spec, specEndpoints(spec));
}
