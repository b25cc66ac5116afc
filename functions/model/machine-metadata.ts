import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { MEMBER_CONDITION, POD_CONDITIONS } from '../../lib/api/cluster-api.ts';
import { etcdMode, type ControlPlaneSpec, type MachineTaint, type ReadinessGate } from '../../lib/api/control-plane.ts';
import { ANNOTATION, LABEL } from '../../lib/api/names.ts';
import { memoizeByIdentity } from '../../lib/cache/memoize.ts';
import { prune } from '../../lib/kube/prune.ts';
import type { MachineFacts, MachineOwner, Owner } from './world.ts';

type Strings = Record<string, string>;

const Keys = z.array(z.string());
const TemplateKeys = z.object({ labels: Keys, annotations: Keys, readinessGates: Keys, taints: Keys }).partial();

const gateKey = ({ conditionType }: ReadinessGate): string => conditionType;
const taintKey = ({ key, effect }: MachineTaint): string => `${key}:${effect}`;

function roleLabels(owner: Owner): Strings {
  const { name } = owner.metadata;
  return owner.kind === 'EtcdCluster'
    ? { [LABEL.etcdCluster]: name }
    : { [LABEL.controlPlane]: '', [LABEL.controlPlaneName]: name };
}

export function selectorLabels(owner: Owner, cluster: string): Strings {
  return { [LABEL.clusterName]: cluster, ...roleLabels(owner) };
}

/** What is kept up to date on a Machine, without replacing it. */
export function wantedMetadata(owner: Owner): {
  labels: Strings;
  annotations: Strings;
  deletion: MachineFacts['deletion'];
  readinessGates: ReadinessGate[];
  taints: MachineTaint[];
} {
  const { labels: given = {}, annotations = {} } = owner.spec.machineTemplate.metadata ?? {};
  const { [LABEL.clusterName]: _, ...labels } = given;
  const {
    deletion = {},
    readinessGates = [],
    taints = [],
  } = owner.kind === 'EtcdCluster' ? {} : owner.spec.machineTemplate.spec;
  const own = owner.kind === 'EtcdCluster' ? [] : healthGates(owner.spec);
  const keys = JSON.stringify(
    prune({
      labels: Object.keys(labels).sort(),
      annotations: Object.keys(annotations).sort(),
      readinessGates: readinessGates.map(gateKey).sort(),
      taints: taints.map(taintKey).sort(),
    }),
  );
  return {
    labels: { ...labels, ...roleLabels(owner) },
    annotations: {
      ...annotations,
      ...(keys === '{}' ? {} : { [ANNOTATION.templateKeys]: keys }),
      ...(needsMemberHook(owner) ? { [ANNOTATION.memberHook]: '' } : {}),
      // An etcd machine never gets a Node, which a MachineHealthCheck would take for a failure.
      ...(owner.kind === 'EtcdCluster' ? { [ANNOTATION.skipRemediation]: '' } : {}),
    },
    deletion,
    readinessGates: [
      ...own.map((conditionType) => ({ conditionType })),
      ...readinessGates.filter(({ conditionType }) => !own.includes(conditionType)),
    ],
    taints,
  };
}

/** A KubeadmControlPlane has a hook of its own. */
const needsMemberHook = ({ kind, spec }: Owner): boolean =>
  kind === 'EtcdCluster' || (kind === 'ControlPlane' && etcdMode(spec) === 'stacked');

/** Every condition that Quorate may make a Machine's `Ready` depend on. */
export const HEALTH_GATES: string[] = [...Object.values(POD_CONDITIONS), MEMBER_CONDITION];

function healthGates(spec: ControlPlaneSpec): string[] {
  if (etcdMode(spec) !== 'stacked')
    return HEALTH_GATES.filter((type) => type !== POD_CONDITIONS.etcd && type !== MEMBER_CONDITION);
  // Quorate can't ask the members unless the machines publish their CA, which they may never do.
  return HEALTH_GATES.filter(
    (type) => type !== MEMBER_CONDITION || spec.stackedEtcd?.certificateAuthority !== 'Workload',
  );
}

const wantedOnce = memoizeByIdentity(wantedMetadata);

/** The merge patch that brings a Machine up to date, if it needs one. One that is being deleted gets only deadlines. */
export function metadataPatch(owner: MachineOwner, machine: MachineFacts): object | undefined {
  const wanted = wantedOnce(owner);
  const before = templateKeysOf(machine);
  const metadata = {
    labels: difference(machine.labels, wanted.labels, before.labels ?? []),
    annotations: difference(machine.annotations, wanted.annotations, [
      ...(before.annotations ?? []),
      ANNOTATION.templateKeys,
    ]),
  };
  // Cluster API fills in nodeDeletionTimeoutSeconds by itself, so that one is never taken away.
  const deadlines = difference(machine.deletion, wanted.deletion, [
    'nodeDrainTimeoutSeconds',
    'nodeVolumeDetachTimeoutSeconds',
  ]);
  const emptied = Object.values({ ...machine.deletion, ...deadlines }).every((value) => value === null);
  const deletion = emptied && Object.keys(deadlines).length > 0 ? null : deadlines;
  const readinessGates = updatedList(
    machine.readinessGates,
    wanted.readinessGates,
    [...HEALTH_GATES, ...(before.readinessGates ?? [])],
    gateKey,
  );
  const taints = updatedList(machine.taints, wanted.taints, before.taints, taintKey);
  // A patch replaces a whole list, so the resource version keeps it from undoing someone else's write.
  const resourceVersion = readinessGates === undefined && taints === undefined ? undefined : machine.resourceVersion;
  const patch = prune(
    machine.deleting
      ? { spec: { deletion } }
      : { metadata: { ...metadata, resourceVersion }, spec: { deletion, readinessGates, taints } },
  );
  return Object.keys(patch).length === 0 ? undefined : patch;
}

/** The list to write, if it has to change, or `null` to remove it. Items that others have added stay. */
function updatedList<T>(
  have: T[] = [],
  want: T[],
  managed: string[] = [],
  keyOf: (item: T) => string,
): T[] | null | undefined {
  const ours = [...managed, ...want.map(keyOf)];
  const next = [...want, ...have.filter((item) => !ours.includes(keyOf(item)))];
  if (next.length === have.length && next.every((item) => have.some((each) => isDeepStrictEqual(each, item))))
    return undefined;
  return next.length === 0 ? null : next;
}

function difference<T>(have: Record<string, T>, want: Record<string, T>, managed: string[]): Record<string, T | null> {
  return Object.fromEntries([
    ...managed
      .filter((key) => Object.hasOwn(have, key) && !Object.hasOwn(want, key))
      .map((key) => [key, null] as const),
    ...Object.entries(want).filter(([key, value]) => have[key] !== value),
  ]);
}

function templateKeysOf({ annotations }: MachineFacts): z.infer<typeof TemplateKeys> {
  if (!(ANNOTATION.templateKeys in annotations)) return {};
  try {
    return TemplateKeys.parse(JSON.parse(annotations[ANNOTATION.templateKeys] ?? ''));
  } catch {
    return {};
  }
}
