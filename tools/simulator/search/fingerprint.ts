import { hash } from 'node:crypto';
import { kubeadmConfigIn, settingsIn } from '../../model/boot.ts';
import { SETTLING_MS } from '../../model/etcd.ts';
import type { AnyObject } from '../../../lib/kube/objects.ts';
import { all } from '../../model/objects.ts';
import { ADDONS } from '../../../functions/observe/addons.ts';
import { findCondition, type KubeObject } from '../../../lib/kube/objects.ts';
import type { State } from '../../model/state.ts';
import { recordIn, type StoredRecord } from '../cluster/record.ts';
import { MACHINES, type Machine } from '../../../lib/api/cluster-api.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { TRUST_ANNOTATION } from '../../../lib/api/rotation.ts';
import type { Simulation } from '../engine/simulation.ts';
import { memberListIn } from '../../../lib/etcd/member-list.ts';
import { messageIn } from '../../../lib/etcd/messages.ts';
import { storedList } from '../invariants/forwarders.ts';
import * as query from '../cluster/queries.ts';

/**
 * Two states with one fingerprint are explored once. It leaves out UIDs, resource versions, the text of conditions and
 * the model's timing. Names, addresses and member IDs count only by their order, and ages only by the deadlines
 * that they have passed.
 */

const DEADLINES = [5000, 8000, 30_000, 60_000, 120_000];
const NUMBERED = /(demo-(?:\w{8}-)?(?:etcd|cp)-)(\d+)|10\.0\.\d+\.\d+|fedcba9876\w{6}/g;

export function fingerprint(simulation: Simulation): bigint {
  const { state, memory } = simulation;
  const age = (since: number): number => DEADLINES.findLastIndex((deadline) => state.now - since >= deadline);
  const configuration = kubeadmConfigIn(state);
  const text = JSON.stringify([
    all(state, MACHINES).map(machineFacts),
    state.servers.map((server) => ({
      ...server,
      bootCertificate: undefined,
      client: undefined,
      certificate: server.certificate !== undefined,
      expiresAt: undefined,
    })),
    state.etcds.map(({ members, leader, roles }) => [
      leader,
      [...new Set(roles?.map(roleFacts))],
      members.map((member) => [{ ...member, since: state.now - member.since >= SETTLING_MS }]),
    ]),
    state.nodes.map(({ machine, silent }) => [machine, silent]),
    state.provider.nextFlaw,
    storedList(state),
    ownerFacts(state),
    ['Secret', 'ModelMachine', 'KubeadmConfig'].map((kind) =>
      all<AnyObject>(state, { kind }).map(({ metadata, status }) => [metadata.name, Boolean(status?.['addresses'])]),
    ),
    recordFacts(recordIn(state), age),
    configuration && settingsIn(configuration),
    all(state, { kind: 'ClusterRoleBinding' }, 'workload').length,
    all(state, ADDONS['kube-proxy'], 'workload').map(({ spec }) => spec),
    [memory.peak, memory.used !== undefined],
  ]);
  return hash('sha1', renumbered(text), 'buffer').readBigUInt64LE();
}

function renumbered(text: string): string {
  const seen = new Map<string, number>();
  return text.replace(NUMBERED, (token, prefix = '') => {
    if (!seen.has(token)) seen.set(token, seen.size);
    return `${prefix}#${seen.get(token)}`;
  });
}

function roleFacts(role: string): string {
  const message = messageIn(role);
  return [message?.kind, message?.name, message?.kind === 'acknowledged' && memberListIn(message)?.number].join();
}

function machineFacts({
  metadata: { name, labels = {}, annotations = {}, deletionTimestamp },
  spec,
  status,
}: Machine): unknown[] {
  // The revision depends on addresses, so the version, the template and the endpoints stand in for it. The
  // certificate's expiry comes from the wall clock, which differs between threads, as do the keys.
  const marks = Object.entries(annotations).filter(
    ([key]) =>
      key !== ANNOTATION.revision &&
      key !== TRUST_ANNOTATION &&
      key !== ANNOTATION.etcdClientExpiry &&
      key !== ANNOTATION.bootCertificate,
  );
  const progress = [status?.addresses, status?.nodeRef, spec.providerID, deletionTimestamp].map(Boolean);
  const revision = query.roleOf({ labels }) === 'etcd' ? annotations[ANNOTATION.revision] : spec.version;
  // No rule reads the conditions in which Quorate reports a machine's health.
  const reasons = (status?.conditions ?? []).flatMap(({ type, reason }) => (type.endsWith('Healthy') ? [] : reason));
  return [name, revision, Object.keys(labels).length, marks, progress, reasons];
}

function ownerFacts(state: State): unknown[] {
  const cluster = query.objectOf(state, 'cluster');
  const pools = query.ROLES.map((role) => query.objectOf(state, role));
  return [
    [cluster, ...pools].map((owner) => owner && [metadataFacts(owner), findCondition(owner, 'Deleting')?.reason]),
    pools.map(
      (pool) => pool && [pool.spec.version, pool.spec.replicas, pool.spec.machineTemplate.spec.infrastructureRef.name],
    ),
    [cluster?.spec?.paused, cluster?.status?.initialization, query.objectOf(state, 'cp')?.status?.initialization],
    [query.specEndpoints(state), query.objectOf(state, 'etcd')?.status?.endpoints],
    query.objectOf(state, 'etcd')?.spec.endpointMode,
  ];
}

function metadataFacts({ metadata: { annotations = {}, finalizers, deletionTimestamp } }: KubeObject): unknown[] {
  return [Object.entries(annotations).sort(([a], [b]) => a.localeCompare(b)), finalizers, Boolean(deletionTimestamp)];
}

function recordFacts(record: StoredRecord | undefined, age: (since: number) => number): unknown {
  return (
    record &&
    [record.etcd, record.controlPlane].map(({ pending, timers, lastRepair, refused, ...facts }) => [
      { ...facts, noQuorumSince: undefined, messagesRefusedAt: undefined },
      refused?.step,
      pending && [
        { ...pending.step, revision: undefined, trust: undefined },
        age(pending.at),
        age(pending.firstAt ?? pending.at),
      ],
      Object.entries(timers).map(([key, { state, since }]) => [key, state, state === 'healthy' ? 0 : age(since)]),
      lastRepair?.retries,
    ])
  );
}
