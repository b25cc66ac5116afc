import { z } from 'zod';
import { etcdMode } from '../../lib/api/control-plane.ts';
import { ANNOTATION, LABEL } from '../../lib/api/names.ts';
import { memoizeByIdentity } from '../../lib/cache/memoize.ts';
import { prune } from '../../lib/kube/prune.ts';
import type { MachineFacts, MachineOwner, Owner } from './world.ts';

type Strings = Record<string, string>;

const TemplateKeys = z.object({ labels: z.array(z.string()), annotations: z.array(z.string()) }).partial();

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
export function wantedMetadata(owner: MachineOwner): {
  labels: Strings;
  annotations: Strings;
  deletion: MachineFacts['deletion'];
} {
  const { labels: given = {}, annotations = {} } = owner.spec.machineTemplate.metadata ?? {};
  const { [LABEL.clusterName]: _, ...labels } = given;
  const keys = JSON.stringify(
    prune({ labels: Object.keys(labels).sort(), annotations: Object.keys(annotations).sort() }),
  );
  return {
    labels: { ...labels, ...roleLabels(owner) },
    annotations: {
      ...annotations,
      ...(keys === '{}' ? {} : { [ANNOTATION.templateKeys]: keys }),
      ...(owner.kind === 'EtcdCluster' || etcdMode(owner.spec) === 'stacked' ? { [ANNOTATION.memberHook]: '' } : {}),
      // An etcd machine never gets a Node, which a MachineHealthCheck would take for a failure.
      ...(owner.kind === 'EtcdCluster' ? { [ANNOTATION.skipRemediation]: '' } : {}),
    },
    deletion: (owner.kind === 'EtcdCluster' ? undefined : owner.spec.machineTemplate.spec.deletion) ?? {},
  };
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
  const patch = prune({ metadata: machine.deleting ? undefined : metadata, spec: { deletion } });
  return Object.keys(patch).length === 0 ? undefined : patch;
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
