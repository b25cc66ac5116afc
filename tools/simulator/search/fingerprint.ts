import { hash } from 'node:crypto';
import { kubeadmConfigIn, settingsIn } from '../../model/boot.ts';
import { SETTLING_MS } from '../../model/etcd.ts';
import { all } from '../../model/objects.ts';
import { MACHINES } from '../../../lib/api/cluster-api.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import type { Simulation } from '../engine/simulation.ts';
import * as truth from '../cluster/queries.ts';

/**
 * Two states with one fingerprint are explored once. It leaves out UIDs, resource versions, the text of conditions and
 * the pace of the world. Names, addresses and member IDs count only by their order, and ages only by the deadlines
 * that they have passed.
 */

const DEADLINES = [5000, 8000, 30_000, 60_000, 120_000];
const NUMBERED = /(demo-(?:\w{8}-)?(?:etcd|cp)-)(\d+)|10\.0\.\d+\.\d+|fedcba9876\w{6}/g;

export function fingerprint(simulation: Simulation): bigint {
  const { state, memory } = simulation;
  const age = (since: number) => DEADLINES.findLastIndex((deadline) => state.now - since >= deadline);
  const configuration = kubeadmConfigIn(state);
  const text = JSON.stringify([
    all(state, MACHINES).map(machineFacts),
    state.servers,
    state.etcds.map(({ members, leader }) => [
      leader,
      members.map((member) => [{ ...member, since: state.now - member.since >= SETTLING_MS }]),
    ]),
    state.nodes.map(({ machine, silent }) => [machine, silent]),
    state.provider.nextFlaw,
    ['cluster', ...truth.ROLES].map((role) => ownerFacts(truth.objectOf(state, role))),
    ['Secret', 'ModelMachine', 'KubeadmConfig'].map((kind) =>
      all(state, { kind }).map(({ metadata }) => metadata.name),
    ),
    recordFacts(truth.recordIn(state), age),
    configuration && settingsIn(configuration),
    state.workload.ClusterRoleBinding?.length,
    state.workload.DaemonSet?.[0].spec.template.spec.containers[0].image,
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

function machineFacts({ metadata: { name, labels, annotations, deletionTimestamp }, spec, status }) {
  // The version, the template and the endpoints stand for the revision, which depends on the addresses.
  // The certificate's end is by the wall clock, which each thread read at its own moment.
  const marks = Object.entries(annotations ?? {}).filter(
    ([key]) => ![ANNOTATION.revision, ANNOTATION.etcdClientExpiry].includes(key),
  );
  const progress = [status?.addresses, status?.nodeRef, spec.providerID, deletionTimestamp].map(Boolean);
  const revision = truth.roleOf({ metadata: { labels } }) === 'etcd' ? annotations[ANNOTATION.revision] : spec.version;
  return [name, revision, Object.keys(labels).length, marks, progress, status?.conditions?.map(({ reason }) => reason)];
}

function ownerFacts(owner) {
  if (!owner) return undefined;
  const { metadata, spec, status } = owner;
  const reason = status?.conditions?.find(({ type }) => type === 'Deleting')?.reason;
  const marks = Object.entries(metadata.annotations ?? {}).sort(([a], [b]) => a.localeCompare(b));
  const endpoints = spec.kubeadmConfigSpec?.clusterConfiguration?.etcd?.external?.endpoints;
  const wanted = [
    spec.paused,
    spec.version,
    spec.replicas,
    spec.machineTemplate?.spec.infrastructureRef.name,
    endpoints,
  ];
  return [
    marks,
    metadata.finalizers,
    Boolean(metadata.deletionTimestamp),
    wanted,
    status?.endpoints,
    status?.initialization,
    reason,
  ];
}

function recordFacts(record, age) {
  return (
    record &&
    [record.etcd, record.controlPlane].map(({ pending, timers, lastRepair, refused, ...facts }) => [
      { ...facts, noQuorumSince: undefined },
      refused?.step,
      pending && [{ ...pending.step, revision: undefined }, age(pending.at), age(pending.firstAt ?? pending.at)],
      Object.entries(timers).map(([key, { state, since }]) => [key, state, state === 'healthy' ? 0 : age(since)]),
      lastRepair?.retries,
    ])
  );
}
