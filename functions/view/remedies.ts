import type { WaitReason } from '../decide/decision.ts';
import type { WaitView } from './cluster-view.ts';

type Advice = Pick<WaitView, 'needs' | 'remedy'>;

const person = (remedy: string): Advice => ({ needs: 'person', remedy });
const pause = (remedy: string): Advice => ({ needs: 'pause', remedy });
const time = (remedy: string): Advice => ({ needs: 'time', remedy });

const ADVICE = {
  Paused: pause('Remove the pause when you are ready.'),
  MachinePaused: pause('Remove the pause from that Machine.'),
  RolloutPaused: pause('Run `quorate rollout resume` when you are ready. Repairs go on meanwhile.'),
  RecordUnreadable: person('Run a release that reads the record, or delete it if it is damaged.'),
  ClusterNotFound: person("Create the Cluster, or correct `spec.clusterName` or the Cluster's `spec.controlPlaneRef`."),
  Arriving: time('Finish the move or restore, or remove that annotation.'),
  WaitingForInfrastructure: time("If it lasts, look at the Cluster's infrastructure object."),
  ForeignMachines: person('Delete or relabel the Machines that another controller owns.'),
  Unused: person('Delete this EtcdCluster: the Cluster has another, or stacked etcd.'),
  EtcdClusterNotFound: person('Create it, or correct `spec.etcdClusterRef`.'),
  TemplateNotFound: person('Create the template or install its provider, or correct `infrastructureRef`.'),
  SecretNotFound: person('Create or restore that Secret.'),
  SecretInvalid: person('Correct that Secret.'),
  SecretNameTaken: person('Delete this Cluster, and create it under another name or in another namespace.'),
  StepInFlight: time('Nothing to do. A worker stopped in mid-step, and its last request gets a few seconds to land.'),
  MachineBooting: time("If it lasts, look at the Machine's conditions for the provider's cause, and correct the spec."),
  MachineJoining: time("If it lasts, read etcd's or kubeadm's log on that machine."),
  WaitingForProviderID: time('If it lasts, install the cloud controller manager in the workload cluster.'),
  MachineDeleting: time("If it lasts, read the Machine's `Deleting` condition: a drain or a hook may be holding it."),
  MachineUnhealthy: time('Mend the machine, or let it be replaced.'),
  MachineLimitReached: time("Nothing to do, unless an old Machine's deletion is stuck."),
  Soaking: time('Nothing to do, or lower `spec.minReadySeconds`.'),
  RepairDisabled: person('Mend or delete the Machine, or turn repair on.'),
  RepairBackingOff: person('Find out why replacements fail.'),
  RepairGaveUp: person('Mend the cause, then delete the Machine or raise `maxRetry`.'),
  NoQuorum: person(
    'Bring a majority of members back. If they are lost for good, follow the runbook for a lost quorum.',
  ),
  EtcdUnreachable: person("Mend the network between Quorate's workers and the members, or start their machines."),
  EtcdAccessDenied: person('Give etcd the user `quorate`, with the role `root`.'),
  MemberUnreachable: person("Mend the network between Quorate's workers and that member, or delete its Machine."),
  QuorumAtRisk: time('Mend the other members. This one goes once quorum can do without it.'),
  LeaderUnreachable: person("Open the leader's client port, or stop its etcd."),
  MembersUnmatched: person("Make the Machines' addresses agree with the members' peer URLs."),
  EtcdAlarm: person(
    'Delete data, or stop the corrupt member. Quorate then disarms the alarm, if it names that member.',
  ),
  EtcdAuthorityNotFound: person("Supply etcd's CA."),
  WaitingForEtcd: time('If it lasts, look at what the EtcdCluster waits for.'),
  WaitingForControlPlane: time('If it lasts, look at what the control plane waits for.'),
  WaitingForWorkers: time('If it lasts, delete those workers.'),
  WaitingForBackup: time('If it lasts, read the status of the EtcdBackup, and mend the storage.'),
  Restoring: time('If it lasts, read the status of the EtcdRestore.'),
  RestoreBlocked: person('Do what the message asks, and the restore goes on.'),
  Defragmenting: time('Nothing to do. Members are defragmented one at a time.'),
  CertificatesExpired: person('Renew those certificates.'),
  AwaitingConfirmation: person('Check that this is the etcd that you mean, then set `spec.adopt.clusterID`.'),
  ApiUnreachable: time('Mend the network or the load balancer. If the API servers are dead, delete their Machines.'),
  UnknownApiServer: person('Destroy that host at your provider, then delete its Node.'),
  KubeadmConfigUnusable: person('Restore `kube-system/kubeadm-config` in the workload cluster.'),
  Deleting: time('If it lasts, look at those Machines or finalizers.'),
  StepFailed: person('Mend the cause. The step is tried again by itself, with back-off.'),
  NotObserved: time('If it lasts, check that the watcher, Redis and a worker are running.'),
  ExternalEtcdUndergoingUpgrade: time('If it lasts, look at what the EtcdCluster waits for.'),
  WaitingForEndpoints: time('If it lasts, look at what the EtcdCluster waits for.'),
} satisfies Record<WaitReason, Advice> & Record<string, Advice>;

const BY_REASON = new Map<string, Advice>(Object.entries(ADVICE));

/** Any other reason is the name of a step, or comes from a newer release. */
export const adviceOn = (reason: string): Advice => BY_REASON.get(reason) ?? { needs: 'time' };
