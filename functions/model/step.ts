import type { Trigger } from '../../lib/api/etcd-backup.ts';
import type { InfrastructureRef } from '../../lib/api/fields.ts';
import type { SecretPurpose } from '../../lib/api/names.ts';
import type { ListDelivery, Restore, Timer } from '../../lib/api/record.ts';
import type { Publication, RotatedKey } from '../../lib/api/rotation.ts';
import type { Versions } from '../../lib/api/undo.ts';
import type { Alarm, MemberId, Message } from '../../lib/etcd/api.ts';
import type { MemberList } from '../../lib/etcd/member-list.ts';
import type { Addon } from './world.ts';

/**
 * Every step that a rule can ask for, with its arguments. The `steps.ts` of the feature named above it says what it does.
 *
 * Don't rename a step or an argument: names become the reasons of Events, and claimed steps are stored in the record.
 * Arguments also reach the log, so they never hold a secret.
 */
export interface StepArguments {
  // adoption
  'adopt-machine': { machine: string; stamps?: AdoptedAnnotations };
  'adopt-secret': { purpose: SecretPurpose };
  'copy-etcd-authority': { secret: string };
  // backup
  'check-storage': object;
  'order-backup': { backup: string; trigger: Trigger; upgrade?: string; member?: string; replayTo?: string };
  'start-backup': { backup: string; checkFor?: string };
  'expire-backup': { backup: string };
  // bootstrap
  adopt: object;
  'apply-etcd-cluster': { name: string };
  // certificates
  'sign-certificate': { machine: string; publicKey: string; address: string; hosts: string[] };
  'renew-certificate': { machine: string; address: string; hosts: string[] };
  'remove-messages': { messages: Message[] };
  'refuse-messages': { refused: (Refusal & { message: Message })[] };
  'offer-client-certificate': object;
  'note-exposed-ca': { fingerprint: string };
  // defragmentation
  'start-defragmentation': { member: MemberId; machine?: string; revision: number; compactTo?: number };
  'end-defragmentation': object;
  disarm: { alarms: Alarm[]; because: string };
  // deletion
  'start-teardown': object;
  'finish-teardown': object;
  'orphan-machine': { machine: string };
  'orphan-secret': { purpose: SecretPurpose };
  // forwarders
  'write-member-list': { list: MemberList };
  'send-member-list': { list: MemberList };
  // handshake
  'announce-upgrading': object;
  'hold-control-plane': object;
  'publish-endpoints': { endpoints: string[]; because: string };
  'clear-upgrading': object;
  'copy-endpoints': { endpoints: string[] };
  'lift-hold': object;
  'announce-upgrade-complete': object;
  'clear-upgrade-complete': object;
  // machines
  'create-etcd-machine': NewMachine & { start: 'found' | 'join'; seed?: InitialData };
  'create-control-plane-machine': NewMachine & { start: 'init' | 'reinit' | 'join'; seed?: InitialData };
  'delete-machine': { machine: string; uid: string; because: string; repair?: { retries: number }; skipDrain?: true };
  'release-machine': { machine: string };
  'destroy-machines': { machines: string[] };
  'sync-machine': { machine: string };
  'own-template': { template: string };
  // maintenance
  'start-maintenance': object;
  'end-maintenance': object;
  'hold-for-defragmentation': object;
  'end-defragmentation-hold': object;
  // membership
  'mark-retiring': { machines: string[]; retiring: boolean };
  'add-learner': { machine: string; peerUrl: string };
  'promote-learner': { machine: string; member: MemberId };
  'move-leader': { from: MemberId; to: MemberId[]; machine?: string };
  'remove-member': { member: MemberId; machine?: string };
  // move
  'set-placeholder-node': { machine: string; present: boolean };
  'finish-arrival': object;
  // record
  'record-facts': { facts: RecordedFacts; nextMachine: number };
  'stamp-cluster-id': { clusterId: string };
  'note-working-spec': object;
  'release-claim': { claimed: string };
  'finish-machine': { machine: string };
  'abandon-machine': { machine: string; template: InfrastructureRef };
  // restore
  'begin-restore': {
    name: string;
    stopsFirst: boolean;
    endpoints: string[];
    avoids?: Restore['avoids'];
    undo?: Restore['undo'];
  };
  'advance-restore': {
    to: 'preparing' | 'building' | 'switching' | 'abandoned';
    source?: Restore['source'];
    isUnseen?: true;
  };
  'end-restore': { done: boolean };
  'copy-restore': object;
  'start-trial-machine': { machine: string };
  'delete-restore-script': { path: string };
  'revert-specs': object;
  'delete-node': { node: string };
  // rotation
  'rotate-key': { key: RotatedKey; move: 'number' | 'begin' | 'switch' | 'drop'; generation: number };
  'restart-kubeadm-machines': { after: string };
  // secrets
  'issue-secret': { purposes: SecretPurpose[] };
  'restore-key': { purpose: SecretPurpose; backup: string };
  'fetch-etcd-authority': object;
  // stand-in
  'hold-for-first-machine': object;
  'mark-initialized': object;
  // turns
  'note-rollout-due': object;
  'find-places': { policy: string };
  'take-places': { policies: string[]; outOfTurn?: true };
  'note-failed-rollout': object;
  'give-up-places': { because: string; isDone?: true };
  'check-places': { policy: string };
  'end-roll-out-now': object;
  // workload
  'sync-kubeadm-config': object;
  'update-cluster-info': { cas: 'all' | 'signer' };
  'note-published-key': { key: 'ca' | 'sa'; for: Publication['for'] };
  'evict-pod': { pod: string; uid?: string };
  'remove-dropped-ca': { key: 'ca' | 'proxy' };
  'grant-role': { binding: string };
  'update-addon': { addon: Addon; image: string };
}

export type StepName = keyof StepArguments;

/** One idempotent change, as plain data. */
export type Step<Name extends StepName = StepName> = { [N in Name]: { step: N } & StepArguments[N] }[Name];

/** What is decided about a machine before any of its objects is created. They all get its name. */
export interface NewMachine {
  machine: string;
  /** The machine's number, if its name is from a template and so doesn't end in it. */
  number?: number;
  revision: string;
  template: InfrastructureRef;
  failureDomain?: string;
  rolloutAfter?: string;
  forRestore?: number;
  /** The keys that it is given. See `model/trust.ts`. */
  trust?: string;
}

/** The backup that a new etcd starts from, and how far its revision is put forward. */
export interface InitialData {
  backup: string;
  bump: number;
  /** The old machines still serve, so the new one reports that it has restored the backup, and waits. */
  isTrial?: true;
}

/** Why a message in etcd counts for nothing, and the Machine that it names, if that exists. */
export interface Refusal {
  why: 'gone' | 'forged' | 'replayed' | 'expired';
  machine?: string;
}

/** What an adopted Machine's annotations would say if Quorate had created it. */
export interface AdoptedAnnotations {
  revision: string;
  etcdEndpoints?: string[];
  etcdClientExpiresAt?: number;
}

/** The fields of a pool's part of the record that follow from what has been observed. */
export interface RecordedFacts {
  timers: Record<string, Timer>;
  clusterId?: string;
  founder?: string;
  endpoints?: string[];
  inherited?: string[];
  access?: 'PortForward';
  hasMessages?: boolean;
  listDelivery?: ListDelivery;
  noQuorumSince?: number;
  silentSince?: number;
  initialized?: boolean;
  kubeadmVersions?: Versions[];
}
