import { z } from 'zod';
import type { KubeObject } from '../kube/objects.ts';
import { resource } from '../kube/resources.ts';
import { MaintenanceWindow } from './maintenance-window.ts';
import { BackupPolicy, maintenanceStatus, Defragmentation, lifetimeSeconds, RecoveryChoice } from './maintenance.ts';
import {
  Arg,
  bytes,
  commonStatus,
  deletionPolicy,
  etcdId,
  rolloutPaused,
  timestamp,
  InfrastructureRef,
  int32,
  MachineMetadata,
  objectName,
  rolloutAfter,
  text,
  version,
} from './fields.ts';
import { commands, IgnitionSettings, MachineSetup } from './machine-setup.ts';
import { API_VERSION } from './names.ts';
import { Remediation } from './remediation.ts';
import { EtcdRotation, rotationStatuses } from './rotation.ts';

export const DEFAULT_DATA_DIR = '/var/lib/etcd';
export const DEFAULT_LIFETIME_SECONDS = 3 * 365 * 86_400;
export const DEFAULT_INSTALL_URL =
  'https://github.com/etcd-io/etcd/releases/download/v{version}/etcd-v{version}-linux-{arch}.tar.gz';

const Install = z.object({
  url: text(2048)
    .regex(/^https?:\/\/\S+$/)
    .optional()
    .describe(
      "URL of a release archive (.tar.gz), in which `{version}` and `{arch}` are filled in. The default is etcd's own release.",
    ),
  sha256: z
    .string()
    .regex(/^[0-9a-f]{64}$/)
    .describe('SHA-256 of the archive. A machine refuses any other.'),
});

export const EtcdBootstrap = MachineSetup.extend({
  ignition: IgnitionSettings.extend({
    version: z.enum(['2.3', '3.0']).optional().describe("Version of Ignition's specification. The default is `2.3`."),
  })
    .optional()
    .describe('Settings for `format: ignition`.'),
  install: Install.optional().describe('Where to get etcd when the image lacks `spec.version`.'),
  preEtcdCommands: commands('before etcd is set up'),
  postEtcdCommands: commands('once the etcd unit has been started, which may be before the member has joined'),
});
export type EtcdBootstrap = z.infer<typeof EtcdBootstrap>;

const Adoption = z.object({
  endpoints: z
    .array(text(512).regex(/^https:\/\/[^\s/?#@]+\/?$/))
    .min(1)
    .max(20)
    .describe('Client URLs of the existing members. It is enough that one of them answers.'),
  authoritySecretRef: z
    .object({ name: objectName().describe('Name of the Secret, in this namespace.') })
    .describe(
      "A Secret with the CA that signed the existing etcd's member and client certificates, as `tls.crt` and `tls.key`.",
    ),
  clusterID: etcdId()
    .optional()
    .describe(
      'Set this to the `status.clusterID` that Quorate reports, to confirm the adoption. Until then, Quorate only observes the etcd.',
    ),
});

export const EtcdClusterSpec = z.object({
  clusterName: objectName(63).describe("The Cluster that this etcd belongs to. It can't be changed."),
  replicas: int32(1).optional().describe('Number of members, which must be odd. The default is 1.'),
  version: version().describe('etcd version, such as `3.6.5`. A change replaces the machines.'),
  endpointMode: z
    .enum(['Direct', 'Stable'])
    .optional()
    .describe(
      "How API servers find the members. With `Direct`, the default, they are given the members' addresses, and are replaced whenever those change. With `Stable` they are given fixed local ports, which follow the members. A change replaces the control plane's machines once.",
    ),
  minReadySeconds: int32()
    .optional()
    .describe(
      'How long a new voting member must stay healthy before the next member joins, or before its endpoint is published. The default is 0.',
    ),
  machineTemplate: z
    .object({
      metadata: MachineMetadata.optional(),
      spec: z
        .object({
          infrastructureRef: InfrastructureRef,
          version: version()
            .optional()
            .describe(
              "A Kubernetes version for the Machines, for providers that choose the image by it. A change replaces them. By default each Machine gets the version that the control plane's spec has at the time, and is not replaced when that changes.",
            ),
        })
        .describe('The spec of each Machine.'),
    })
    .describe('The template for the Machines.'),
  memberNetwork: text(64)
    .optional()
    .describe(
      'The network on which members listen, as a CIDR such as `10.0.0.0/16`. By default a new cluster uses a private address if its first machine has one, and later members use the same network. A change replaces the machines.',
    )
    .meta({ format: 'cidr' }),
  extraArgs: z.array(Arg).max(100).optional().describe('Further flags for etcd. A change replaces the machines.'),
  extraSANs: z
    .array(text(253).regex(/^(\*\.)?[A-Za-z0-9:]([A-Za-z0-9.:-]*[A-Za-z0-9:])?$/))
    .max(100)
    .optional()
    .describe("Further DNS names and IP addresses for the members' certificates. A change replaces the machines."),
  dataDir: text(512)
    .regex(/^\/[^\n\r]+$/)
    .optional()
    .describe(`Where etcd keeps its data. The default is \`${DEFAULT_DATA_DIR}\`. A change replaces the machines.`),
  bootstrap: EtcdBootstrap.optional().describe('How the machines are set up. A change replaces them.'),
  rollout: z
    .object({ after: rolloutAfter.optional(), paused: rolloutPaused.optional() })
    .optional()
    .describe('When machines are replaced.'),
  maintenanceWindow: MaintenanceWindow.optional(),
  remediation: Remediation.optional(),
  backup: BackupPolicy.optional(),
  defragmentation: Defragmentation.optional(),
  certificates: z
    .object({
      lifetimeSeconds: lifetimeSeconds(
        "How long new certificates of members, and of API servers as etcd's clients, are valid. The default is three years.",
      ),
    })
    .optional()
    .describe(
      "Settings for etcd's certificates. A member's certificate is renewed in place once a third of its life has passed.",
    ),
  rotation: EtcdRotation.optional(),
  initialBackup: objectName()
    .optional()
    .describe(
      'An EtcdBackup in this namespace, whose data a new cluster starts with. It is ignored once the cluster has started.',
    ),
  adopt: Adoption.optional().describe('An existing etcd cluster to take over, instead of starting a new one.'),
  deletionPolicy: deletionPolicy.optional(),
});
export type EtcdClusterSpec = z.infer<typeof EtcdClusterSpec>;

export const MemberStatus = z.object({
  id: text(16).describe('Member ID, in hexadecimal as etcdctl prints it.'),
  machine: text(253).optional().describe("The member's Machine, if it has one."),
  endpoint: text(512).describe("The member's client URL."),
  role: z
    .enum(['Leader', 'Follower', 'Learner'])
    .describe("The member's role in Raft. Leaders and followers vote, and learners don't."),
  healthy: z
    .boolean()
    .describe(
      'A voting member is healthy if it answers a linearizable read. A learner is healthy if it answers at all.',
    ),
  unknown: z.boolean().optional().describe("Quorate can't reach the member, and has no evidence that it is down."),
  retiring: z.boolean().optional().describe('The member is being replaced or removed.'),
  version: text().optional().describe('The etcd version that the member reports.'),
  failureDomain: text().optional().describe("The failure domain of the member's Machine."),
  lag: z
    .int()
    .min(0)
    .optional()
    .describe('The number of committed entries that the member has not applied yet. Small changes are not reported.'),
  sizeBytes: bytes().optional().describe("The size of the member's database. Small changes are not reported."),
});
export type MemberStatus = z.infer<typeof MemberStatus>;

export const EtcdClusterStatus = z.object({
  ...commonStatus,
  clusterID: text(16).optional().describe("etcd's cluster ID, in hexadecimal."),
  endpoints: z.array(text(512)).optional().describe('The client URLs that API servers should use, sorted.'),
  members: z.array(MemberStatus).optional().describe("etcd's own member list."),
  access: z
    .enum(['Direct', 'PortForward'])
    .optional()
    .describe("How Quorate reaches the members: at their own addresses, or through the cluster's API."),
  unacknowledgedMachines: z
    .array(text(253))
    .optional()
    .describe('With stable endpoints, the control-plane Machines that have not confirmed the present endpoints.'),
  ...maintenanceStatus,
  rotations: rotationStatuses,
  recovery: z
    .object({
      since: timestamp().describe('When the quorum was lost.'),
      choices: z.array(RecoveryChoice).optional().describe('What an EtcdRestore could start from, best first.'),
    })
    .optional()
    .describe(
      'The options for a restore. Present once etcd has been without a quorum for longer than `remediation.unhealthyAfterSeconds`.',
    ),
});
export type EtcdClusterStatus = z.infer<typeof EtcdClusterStatus>;

export interface EtcdCluster extends KubeObject {
  kind: 'EtcdCluster';
  spec: EtcdClusterSpec;
  status?: EtcdClusterStatus;
}

export const ETCD_CLUSTERS = resource<EtcdCluster>(API_VERSION, 'EtcdCluster');
