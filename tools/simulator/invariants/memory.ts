import { ANNOTATION } from '../../../lib/api/names.ts';
import type { RotatedKey } from '../../../lib/api/rotation.ts';
import { findCondition, hasAnnotation, isDeleting, type Secret } from '../../../lib/kube/objects.ts';
import { SECRETS } from '../../../lib/kube/resources.ts';
import { all } from '../../model/objects.ts';
import { addressIn, serverAt, type Etcd, type State } from '../../model/state.ts';
import { etcdBehind } from '../../model/workload.ts';
import {
  annotationOf,
  isReleased,
  machineNamed,
  machinesOf,
  objectOf,
  servingEtcds,
  type Role,
} from '../cluster/queries.ts';
import { recordedEndpoints, restoreIn } from '../cluster/record.ts';
import { isGivenUp, withDeletedByQuorate } from './first-member.ts';

/** The pauses that a person has set, by role or Machine name. The number tells a pause from an earlier one. */
export type Pauses = Record<string, number | undefined>;

/** What the checks need to know about the past. */
export interface Memory {
  /** The ID of the etcd cluster that has been published, or has served an API server. */
  used?: string;
  /** The largest `replicas` since each pool last settled. */
  peak: Record<Role, number>;
  restoreRequested?: boolean;
  /** The members' Machines that someone other than Quorate has deleted since a restore was requested. */
  deletedByOthers?: string[];
  /** The members' Machines that Quorate has deleted of its own accord. */
  deletedByQuorate?: string[];
  /** Stacked machines that were released while they had no member, and whose kubeadm may still add one. */
  abandoned?: string[];
  /** The servers of a stacked etcd that a restore has begun to replace. */
  condemned?: string[];
  /** The number of the last restore for which a stacked machine has restored the backup without starting etcd. */
  triedRestore?: number;
  /** The Secrets `ca`, `sa` and `proxy` of the lost cluster from whose backup this one was recovered. */
  oldKeys?: Secret[];
  /** The keys whose rotation a person has asked for. */
  rotated?: RotatedKey[];
  /** The workload's worker node, Pod and token Secret, if it has them. */
  keyUsers?: Record<string, KeyUser>;
  /** The Secrets as they were when each server was powered on. */
  secretsAtBoot?: Record<string, readonly Secret[]>;
  pauses: Pauses;
}

/** A client of the API servers. Keys are named by their fingerprints. */
export interface KeyUser {
  /** The CAs that it trusts, if it connects itself. */
  trusts?: string[];
  /** The keys that may have signed its certificate or its token. */
  signers: Partial<Record<RotatedKey, string[]>>;
}

export function remember(state: State, memory: Memory): Memory {
  const peakOf = (role: Role): number => {
    const owner = objectOf(state, role);
    const settled = findCondition(owner, 'Settled');
    const isSettled = settled?.status === 'True' && settled.observedGeneration === owner?.metadata.generation;
    return Math.max(owner?.spec.replicas ?? 0, isSettled ? 0 : memory.peak[role]);
  };
  const restored =
    state.etcds.length > 1 &&
    servingEtcds(state).find((etcd) => etcd.restoredFrom !== undefined && isInUse(state, etcd));
  const deletedByQuorate = withDeletedByQuorate(state, memory.deletedByQuorate);
  const inUse =
    (restored ? restored.id : memory.used) ??
    recordedEndpoints(state).map((endpoint) => serverAt(state, addressIn(endpoint))?.member?.cluster)[0] ??
    state.servers
      .filter((server) => server.booted && !isReleased(state, server))
      .flatMap((server) => etcdBehind(state, server)?.etcd.id ?? [])[0];
  const isVoid = isGivenUp(
    state,
    state.etcds.find(({ id }) => id === inUse),
    deletedByQuorate,
  );
  const used = isVoid ? restoreIn(state)?.replaces.clusterId : inUse;
  const deletedByOthers = memory.restoreRequested ? withDeleted(state, memory.deletedByOthers) : undefined;
  const condemned = (memory.restoreRequested ? replacedServers(state) : undefined) ?? memory.condemned;
  const tried = state.servers.findLast((server) => server.restored);
  const madeFor = tried && annotationOf(machineNamed(state, tried.machine), ANNOTATION.madeForRestore);
  const triedRestore = madeFor ? Number(madeFor) : memory.triedRestore;
  return {
    ...memory,
    secretsAtBoot: withNewServers(state, memory.secretsAtBoot),
    used,
    deletedByOthers,
    deletedByQuorate,
    condemned,
    triedRestore,
    peak: { etcd: peakOf('etcd'), cp: peakOf('cp') },
  };
}

function withNewServers(state: State, known: Memory['secretsAtBoot'] = {}): Memory['secretsAtBoot'] {
  const { servers } = state;
  if (servers.length === Object.keys(known).length && servers.every(({ machine }) => machine in known)) return known;
  return Object.fromEntries(servers.map(({ machine }) => [machine, known[machine] ?? all(state, SECRETS)]));
}

function replacedServers(state: State): string[] | undefined {
  const restore = restoreIn(state);
  if (restore?.phase !== 'switching') return undefined;
  const old = machinesOf(state, 'cp').filter(
    (machine) => annotationOf(machine, ANNOTATION.madeForRestore) !== String(restore.number),
  );
  return old.length > 0 ? old.map(({ metadata }) => metadata.name) : undefined;
}

/** A stacked first machine may still come up after Quorate has let it go. */
const isInUse = (state: State, { id }: Etcd): boolean =>
  state.servers.some(
    (server) =>
      server.member?.cluster === id && (server.role === 'etcd' || (server.booted && !isReleased(state, server))),
  );

/** A restore removes the hook before it deletes a Machine, so a deleted one that has the hook is someone else's doing. */
function withDeleted(state: State, known: string[] = []): string[] {
  const deleted = machinesOf(state, 'etcd').filter(
    (machine) => isDeleting(machine) && hasAnnotation(machine, ANNOTATION.memberHook),
  );
  return [...new Set([...known, ...deleted.map(({ metadata }) => metadata.name)])];
}
