import type { WaitReason } from '../model/decision.ts';
import type { WaitView } from './cluster-view.ts';

/** What to do about each reason to wait. `npm run generate` writes this table into `docs/reference/conditions.md`. */

interface Advice extends Pick<WaitView, 'needs'> {
  /** Shown by the CLI and the dashboard, so its only markup is backticks. */
  remedy: string;
  /** Markdown that only the manual adds. */
  details?: string;
}

const person = (remedy: string, details?: string): Advice => ({ needs: 'person', remedy, details });
const pause = (remedy: string, details?: string): Advice => ({ needs: 'pause', remedy, details });
const turn = (remedy: string, details?: string): Advice => ({ needs: 'turn', remedy, details });
const time = (remedy: string, details?: string): Advice => ({ needs: 'time', remedy, details });

const SEE_ETCD = 'If it lasts, look at what the EtcdCluster waits for.';
const OF_ENDPOINTS = 'This is a reason of `ExternalEtcdEndpointsAvailable`, not of `Settled`.';

type OtherReason =
  'Reconciling' | 'StepFailed' | 'NotObserved' | 'ExternalEtcdUndergoingUpgrade' | 'WaitingForEndpoints';

export const ADVICE: Readonly<Record<WaitReason | OtherReason, Advice>> = {
  Paused: pause('Remove the pause when you are ready.'),
  MachinePaused: pause('Remove the pause from the Machine that the message names.'),
  RolloutPaused: pause(
    'Run `quorate rollout resume` when you are ready. Repairs go on meanwhile.',
    'That command sets `spec.rollout.paused` to false.',
  ),
  WaitingForWindow: turn(
    'Wait for the window, or run `quorate rollout now`. Repairs go on meanwhile.',
    'See [when machines are replaced](../how-to/maintenance-windows.md).',
  ),
  WindowInvalid: person('Correct `spec.maintenanceWindow.timeZone`.'),
  WaitingForTurn: turn(
    'Wait for the other clusters, or run `quorate rollout now`. Repairs go on meanwhile. `kubectl get rolloutpolicies -o wide` names the clusters that it waits for.',
  ),
  RolloutPolicyUnreadable: person('Let the workers list RolloutPolicies, or run `quorate rollout now`.'),
  RecordUnreadable: person(
    'Run a release that reads the record, or delete it if it is damaged.',
    'See [stored data](stored-data.md).',
  ),
  ClusterNotFound: person("Create the Cluster, or correct `spec.clusterName` or the Cluster's `spec.controlPlaneRef`."),
  Arriving: time(
    'Finish the move or restore, or remove the annotation that the message names.',
    'See [moving a cluster](../how-to/moving.md).',
  ),
  WaitingForInfrastructure: time("If it lasts, look at the Cluster's infrastructure object."),
  AwaitingConfirmation: person(
    'Check that this is the etcd that you mean, then set `spec.adopt.clusterID`.',
    'Until then, Quorate [only observes it](../how-to/migrating.md).',
  ),
  ForeignMachines: person('Delete or relabel the Machines that another controller owns.'),
  Unused: person('Delete this object, which has no effect. The message says why.'),
  EtcdClusterNotFound: person('Create the EtcdCluster, or correct `spec.etcdClusterRef`.'),
  ControlPlaneNotFound: person("Create the control plane, or correct the Cluster's `spec.controlPlaneRef`."),
  TemplateNotFound: person('Create the template or install its provider, or correct `infrastructureRef`.'),
  SecretNotFound: person('Create or restore the Secret that the message names.'),
  SecretInvalid: person('Correct that Secret, or put back the CA that the running machines have.'),
  Rotating: time(
    'Nothing to do. `status.rotations` has the phase, and the machines that are still to be replaced.',
    'See [rotating a CA](../how-to/rotation.md).',
  ),
  RotationBlocked: person(
    'Do what the message says, or lower the generation in `spec.rotation` again. Repairs and rollouts go on meanwhile.',
    'See [rotating a CA](../how-to/rotation.md).',
  ),
  WaitingForWorkload: person(
    'Do what the message says. If those would keep working anyway, run `quorate rotate` with `--skip-workload`.',
    'See [worker nodes, Pods and tokens](../how-to/rotation.md#worker-nodes-pods-and-tokens).',
  ),
  SecretNameTaken: person(
    'Rename the other Secret if it is your own. Otherwise delete this Cluster, and create it under another name or in another namespace.',
    'For example, the Clusters `demo` and `demo-managed` both need the Secret `demo-managed-etcd`.',
  ),
  StepInFlight: time(
    'Nothing to do. A worker stopped in the middle of a step, and its last request may still arrive.',
    'Quorate waits up to 8 s for it.',
  ),
  MachineBooting: time(
    "If it lasts, look at the Machine's conditions for the provider's cause, and correct the spec.",
    'The message quotes that cause too.',
  ),
  MachineBootFailed: person(
    'Fix the cause that the message gives. If it is in the spec, correct that, and the machine is replaced at once.',
    'Otherwise it is replaced when `spec.remediation.bootTimeoutSeconds` has passed, unless its provider recovers first.',
  ),
  MachineJoining: time(
    "If it lasts, read the machine's log, or the Machine's conditions.",
    'If a first etcd member runs and yet refuses connections, it listens on another network. Set `spec.memberNetwork`.',
  ),
  MachineNotReady: person(
    "Read the Machine's `Ready` condition. A new cluster's Nodes need a network plug-in to become ready.",
    'For the first two minutes of a machine, the reason is `MachineJoining`.',
  ),
  WaitingForProviderID: time('If it lasts, install the cloud controller manager in the workload cluster.'),
  MachineDeleting: time("If it lasts, read the Machine's `Deleting` condition: a drain or a hook may be holding it."),
  MachineUnhealthy: time(
    'Fix the machine, or let it be replaced.',
    'The message says when it will be [replaced](../how-it-works/repair.md). With an EtcdMaintenance, that is left to a MachineHealthCheck.',
  ),
  MachineLimitReached: time("Nothing to do, unless an old Machine's deletion is stuck."),
  Soaking: time('Nothing to do, or lower `spec.minReadySeconds`.'),
  UpgradeUndone: person(
    'Set the versions back wherever the spec comes from, or remove the annotation to upgrade again.',
    'See [undoing an upgrade](../how-to/runbooks/undo-upgrade.md).',
  ),
  RepairDisabled: person('Fix or delete the Machine, or turn repair on.'),
  RepairBackingOff: person('Find out why the replacement machines fail.'),
  RepairGaveUp: person('Fix the cause, then delete the Machine or raise `spec.remediation.maxRetry`.'),
  NoQuorum: person(
    'Bring a majority of members back. If they are lost for good, follow the runbook for a lost quorum.',
    'See [that runbook](../how-to/runbooks/lost-quorum.md).',
  ),
  EtcdUnreachable: person(
    "Fix the network between Quorate's workers and the members, or start their machines. If `status.access` is `PortForward`, bring the API back.",
    'etcd itself may be healthy.',
  ),
  EtcdAccessDenied: person('etcd has authentication turned on. Give it the user `quorate`, with the role `root`.'),
  MemberUnreachable: person(
    "Fix the network between Quorate's workers and that member, or delete its Machine.",
    "The other members can reach it, but Quorate can't.",
  ),
  QuorumAtRisk: time('Fix the other members. This one is removed once etcd can keep its quorum without it.'),
  NoRoute: person(
    "Give Quorate's workers a route to port 2379 of the etcd machines, or set the EtcdCluster's `spec.endpointMode` to `Stable`.",
    "Either the first member can't be reached and is no longer replaced, or a change to `Direct` would cut Quorate off.",
  ),
  LeaderUnreachable: person("Open the leader's client port, or stop its etcd."),
  MembersUnmatched: person("Make the Machines' addresses agree with the members' peer URLs."),
  EtcdAlarm: person(
    'Delete data, or stop the corrupt member. Quorate then disarms the alarm, if it names that member.',
    'See the runbook for [NOSPACE](../how-to/runbooks/nospace.md) or [CORRUPT](../how-to/runbooks/corrupt.md).',
  ),
  EtcdAuthorityNotFound: person("Supply etcd's CA.", 'See [where it comes from](../how-to/stacked-etcd.md#etcds-ca).'),
  WaitingForEtcd: time(SEE_ETCD),
  WaitingForControlPlane: time('If it lasts, look at what the control plane waits for.'),
  WaitingForAcknowledgement: time(
    'If it lasts, run `journalctl -u etcd-forwarder` on the machines that the message names, or delete their Machines.',
  ),
  StableEndpointsUnsupported: person(
    'Give the members IPv4 addresses and certificates for `127.0.0.1`, or set `spec.endpointMode` to `Direct`.',
  ),
  WaitingForWorkers: time('If it lasts, delete the worker nodes that the message names.'),
  WaitingForBackup: time(
    'If it lasts, read the status of the EtcdBackup, and fix the storage.',
    'See [when backups fail](../how-to/backups.md#when-backups-fail). For a new cluster, check `spec.initialBackup`.',
  ),
  Restoring: time('If it lasts, read the status of the EtcdRestore.', 'See [restores](../how-it-works/restore.md).'),
  RestoreBlocked: person('Do what the message asks, and the restore goes on.'),
  Defragmenting: time(
    'Nothing to do. Members are defragmented one at a time.',
    'Other steps wait for [that member](../how-to/space.md#defragmentation).',
  ),
  CertificatesExpired: person(
    'Renew the certificates that the message names.',
    'See [the runbook](../how-to/runbooks/expired-certificates.md).',
  ),
  ApiUnreachable: time('Fix the network or the load balancer. If the API servers are dead, delete their Machines.'),
  UnknownApiServer: person(
    'Destroy that machine at your provider, then delete its Node.',
    'An API server is running that has no Machine, as after a restore of older objects.',
  ),
  KubeadmConfigUnusable: person('Restore `kube-system/kubeadm-config` in the workload cluster.'),
  CoreDNSUpdateBlocked: person(
    'Edit the Corefile or `dns.imageTag` as the message says, or set the image of CoreDNS yourself.',
    'CoreDNS keeps running, and nothing else waits. See [what Quorate checks](../how-it-works/reconcile-loop.md#coredns).',
  ),
  Deleting: time('If it lasts, look at the Machines or finalizers that the message names.'),
  StepFailed: person(
    'Fix the cause. Quorate retries the step with back-off.',
    'The message gives the step and its error.',
  ),
  Reconciling: time('The Events list each step once it has run. If none appears, check that a worker is running.'),
  NotObserved: time(
    'If it lasts, check that the watcher, Redis and a worker are running.',
    'No condition has this reason. The CLI, the dashboard and the metrics show it until a worker has seen the current spec.',
  ),
  ExternalEtcdUndergoingUpgrade: time(SEE_ETCD, OF_ENDPOINTS),
  WaitingForEndpoints: time(SEE_ETCD, OF_ENDPOINTS),
};

const BY_REASON = new Map<string, Advice>(Object.entries(ADVICE));

/** A reason that has no advice is the name of a step, or comes from a newer release. */
export function adviceOn(reason: string): Pick<WaitView, 'needs' | 'remedy'> {
  const { needs = 'time', remedy } = BY_REASON.get(reason) ?? {};
  return { needs, remedy };
}
