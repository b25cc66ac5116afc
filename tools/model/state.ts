import type { ChangeProgress } from '../../lib/api/change-progress.ts';
import type { ResourceList, VerifiedBackup } from '../../lib/backup/api.ts';
import type { Alarm, MemberId } from '../../lib/etcd/api.ts';
import { STABLE_ENDPOINTS, type MemberList } from '../../lib/etcd/member-list.ts';
import type { KubeObject } from '../../lib/kube/objects.ts';
import type { Task } from '../../lib/queue/task-queue.ts';

/** One API server's objects, by kind. The model has one cluster, so a name is enough to tell two of a kind apart. */
export type Objects = Readonly<Record<string, readonly KubeObject[]>>;

/** The whole state of one cluster. Only its own fields are ever assigned, so `{ ...state }` is a full copy. */
export interface State {
  now: number;
  /** The last number given to a UID, a resource version or an ID. */
  serial: number;
  management: Objects;
  workload: Objects;
  servers: readonly Server[];
  /** Every etcd cluster that has ever been started, oldest first. */
  etcds: readonly Etcd[];
  nodes: readonly RegisteredNode[];
  provider: Provider;
  /** The backup storage. */
  bucket?: readonly StoredSnapshot[];
  /** The objects of the log of changes, and what Redis holds about it. */
  objects?: Readonly<Record<string, string>>;
  changeProgress?: ChangeProgress;
  /** The tasks that wait in the queue. */
  tasks?: readonly Task[];
}

/** What a snapshot holds. */
export interface Snapshot {
  readonly revision: number;
  readonly nodes: readonly RegisteredNode[];
  readonly roles?: readonly string[];
}

export interface StoredSnapshot {
  readonly path: string;
  readonly facts: VerifiedBackup;
  readonly snapshot: Snapshot;
  readonly resources?: ResourceList;
  readonly damaged?: boolean;
}

export interface Provider {
  /** How many servers it has made. */
  made: number;
  /** A new server gets the lowest free address, rather than one that none has had. */
  reusesAddresses?: boolean;
  /** A joining machine's Node appears before its etcd member does. */
  registersEarly?: boolean;
  /** A Machine shows its provider ID and address as soon as it is on, before its bootstrap has succeeded. */
  showsAddressesEarly?: boolean;
  /** A machine without a Node gets no provider ID, so only its infrastructure machine shows its address. */
  waitsForNodes?: boolean;
  /** Quorate can't dial the API servers' own addresses. */
  firewalled?: boolean;
  /** Quorate reaches only the load balancer. What it sends to a machine is dropped, or refused by a firewall. */
  privateNetwork?: 'silent' | 'refusing';
  /** The API servers can't reach the kubelets, so every port-forward fails. */
  tunnelsDown?: boolean;
  /** Without a cloud controller manager, Nodes have no provider ID and no address. With the wrong one, another ID. */
  nodeIds?: 'none' | 'wrong';
  balancerDown?: boolean;
  storageDown?: boolean;
  /** Snapshots arrive without their last bytes. */
  truncates?: boolean;
  /** What will be wrong with the next server, whatever its template. */
  nextFlaw?: Flaw;
}

/**
 * With `fails` or `hangs` a server doesn't boot, and the provider reports only `fails`. With `never-starts` its etcd
 * member or API server doesn't start, and with `stalls` its member doesn't catch up.
 */
export const FLAWS = ['fails', 'hangs', 'never-starts', 'stalls'] as const;
export type Flaw = (typeof FLAWS)[number];

/**
 * The last three are partitions. They cut a running member off from all its clients, from Quorate alone, or from its
 * peers.
 */
export const OUTAGES = ['power', 'etcd', 'api', 'client-port', 'quorate', 'peers'] as const;
export type Outage = (typeof OUTAGES)[number];

/** The computer behind a Machine. */
export interface Server {
  readonly machine: string;
  readonly address: string;
  readonly role: 'etcd' | 'cp';
  readonly template: string;
  readonly starts: 'new' | 'join';
  /** The version of etcd or of Kubernetes, by its role. A joining control-plane machine reads it from `kubeadm-config`. */
  readonly version?: string;
  /** The etcd endpoints that an etcd machine joins through, or that an API server uses. Empty for stacked etcd. */
  readonly endpoints?: readonly string[];
  readonly forwarder?: Forwarder;
  /** The snapshot that it starts a new etcd from. */
  readonly restoresFrom?: {
    readonly sha256: string;
    readonly bump: number;
    readonly replaysTo?: number;
    /** The folder in the storage where it reports, and waits for the word to start. */
    readonly waitsIn?: string;
  };
  /** What it has restored to its disk while it waits. */
  readonly restored?: Snapshot;
  /** When its certificates expire. */
  readonly expiresAt?: number;
  /** An etcd machine that makes its own key has a boot certificate, and later its own. */
  readonly bootCertificate?: string;
  readonly certificate?: string;
  /** The timer that fetches its renewals does not run. */
  readonly timerStopped?: boolean;
  readonly member?: { readonly cluster: string; readonly id: MemberId };
  /** kubeadm adds its learner once, and fails if the learner is removed. */
  readonly askedToJoin?: boolean;
  readonly runsApi?: boolean;
  /** Its API server's client certificate for external etcd, and whether a timer renews that. */
  readonly client?: ClientCertificate;
  readonly renewsClient?: boolean;
  /** Its bootstrap has succeeded. */
  readonly booted?: boolean;
  readonly flaw?: Flaw;
  readonly outage?: Outage;
}

/** What leads the stable endpoints of a control-plane machine to etcd's members. */
export interface Forwarder {
  readonly list: MemberList;
  /** The client URLs to which the stable endpoints lead. A real one uses at most three of these. */
  readonly uses: readonly string[];
  /** The cluster ID of the first member that answered. It counts while the list has none. */
  readonly pinned?: string;
  /** Its service does not run. */
  readonly stopped?: boolean;
}

export interface ClientCertificate {
  /** As a message has it. */
  readonly body: string;
  readonly key: string;
  readonly expiresAt: number;
}

export interface Etcd {
  readonly id: string;
  readonly members: readonly EtcdMember[];
  readonly leader?: MemberId;
  readonly revision?: number;
  /** The history before this revision is gone. */
  readonly compacted?: number;
  /** The size of the data that a compaction would leave. */
  readonly liveBytes?: number;
  readonly alarms?: readonly Alarm[];
  /** The names of its roles, which hold messages. */
  readonly roles?: readonly string[];
  /** The certificate of its CA. Without it, any CA will do. */
  readonly trusts?: string;
  /** It has authentication on, and no user for Quorate. */
  readonly deniesQuorate?: boolean;
  /** The revision of the snapshot that it was started from. */
  readonly restoredFrom?: number;
  /** What that snapshot holds, until an API server has started on it. */
  readonly unread?: Pick<Snapshot, 'nodes'>;
}

export interface EtcdMember {
  readonly id: MemberId;
  readonly address: string;
  /** Where its peers look for it, if it has come back on another address. */
  readonly formerAddress?: string;
  readonly learner: boolean;
  /** Empty until it has started. */
  readonly name: string;
  readonly caughtUp: boolean;
  /** When its process last started. */
  readonly since: number;
  readonly sizeBytes?: number;
  readonly usedBytes?: number;
  /** It is being defragmented: it votes, and answers no client. */
  readonly busy?: boolean;
}

export interface RegisteredNode {
  readonly name: string;
  readonly machine: string;
  readonly address: string;
  readonly createdAt?: number;
  /** Kubernetes has noticed that the kubelet is gone. Until then the Node and its Pods look healthy. */
  readonly silent?: boolean;
}

/** Something that will happen without Quorate, after about `ms`. */
export interface Transition {
  name: string;
  ms: number;
  run: () => void;
}

/** The same for one server, whose name is put before `what`. */
export type Action = [what: string, ms: number, run: () => void];

export function emptyState(now: number): State {
  const objects = { management: {}, workload: {}, servers: [], etcds: [], nodes: [] };
  return { now, serial: 0, ...objects, provider: { made: 0 }, bucket: undefined, tasks: undefined };
}

export const serverOf = (state: State, machine: string): Server | undefined =>
  state.servers.find((server) => server.machine === machine);
export const serverAt = (state: State, address: string): Server | undefined =>
  state.servers.find((server) => server.address === address);
export const endpointAt = (address: string): string => `https://${address}:2379`;
export const addressIn = (url: string): string => url.slice('https://'.length, url.lastIndexOf(':'));
export const hasExpired = ({ now }: State, server: Server | undefined): boolean =>
  (server?.expiresAt ?? Infinity) <= now;
export const providerIdOf = (machine: string): string => `model://${machine}`;

export const hasStableEndpoints = (endpoints: readonly string[] = []): boolean => endpoints[0] === STABLE_ENDPOINTS[0];

/** The client URLs at which this API server's connections to external etcd arrive. */
export const etcdUrlsOf = ({ endpoints = [], forwarder }: Server): readonly string[] =>
  forwarder && hasStableEndpoints(endpoints) ? forwarder.uses : endpoints;

export function changeProvider(state: State, change: Partial<Provider>): void {
  state.provider = { ...state.provider, ...change };
}

export function changeServer(state: State, { machine }: Server, change: Partial<Server>): void {
  state.servers = state.servers.map((server) => (server.machine === machine ? { ...server, ...change } : server));
}
