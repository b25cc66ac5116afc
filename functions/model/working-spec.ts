import type { z } from 'zod';
import { ControlPlaneSpec, etcdMode, specEndpoints, withEndpoints } from '../../lib/api/control-plane.ts';
import { EtcdClusterSpec } from '../../lib/api/etcd-cluster.ts';
import { controlPlaneRevision, etcdRevision } from '../../lib/api/revision.ts';
import { memoizeByIdentity } from '../../lib/cache/memoize.ts';
import type { MachineFacts, MachineOwner } from './world.ts';

/**
 * A Machine has only the hash of its spec. So the machine settings of the last spec that worked are kept in an annotation,
 * for when the present spec must not be used. It is a stored format, described in `docs/reference/stored-data.md`.
 */

// All annotations together may have 256 KiB, and kubectl keeps a copy of the spec there too.
const MAX_BYTES = 64 * 1024;

const ControlPlaneSettings = ControlPlaneSpec.pick({ version: true, machineTemplate: true, kubeadmConfigSpec: true });
const EtcdSettings = EtcdClusterSpec.pick({
  version: true,
  machineTemplate: true,
  memberNetwork: true,
  extraArgs: true,
  extraSANs: true,
  dataDir: true,
  bootstrap: true,
});
type EtcdSettings = z.infer<typeof EtcdSettings>;

/** A setting that is absent is there as `undefined`, so that it overrides another spec's. */
function etcdSettings(spec: EtcdSettings): EtcdSettings {
  const { version, machineTemplate, memberNetwork, extraArgs, extraSANs, dataDir, bootstrap } = spec;
  return { version, machineTemplate, memberNetwork, extraArgs, extraSANs, dataDir, bootstrap };
}

/** The endpoints of a managed etcd are set by Quorate, so they are no part of what a person asks for. */
const withManagedEndpoints = (spec: ControlPlaneSpec, endpoints: readonly string[]): ControlPlaneSpec =>
  etcdMode(spec) === 'managed' ? withEndpoints(spec, endpoints) : spec;

function settingsOf(owner: MachineOwner): object {
  if (owner.kind === 'EtcdCluster') {
    return { ...etcdSettings(owner.spec), machineTemplate: { spec: owner.spec.machineTemplate.spec } };
  }
  const { version, machineTemplate, kubeadmConfigSpec } = withManagedEndpoints(owner.spec, []);
  return {
    version,
    machineTemplate: { spec: { infrastructureRef: machineTemplate.spec.infrastructureRef } },
    kubeadmConfigSpec,
  };
}

/** The annotation's value for the present spec, unless that is too large. */
export const workingSpecText = memoizeByIdentity((owner: MachineOwner): string | undefined => {
  const text = JSON.stringify(settingsOf(owner));
  return Buffer.byteLength(text) <= MAX_BYTES ? text : undefined;
});

/** The object with the settings from one of its annotations, if those are readable and would build other machines. */
export function withStoredSettings(owner: MachineOwner, annotation: string): MachineOwner | undefined {
  const text = owner.metadata.annotations?.[annotation];
  if (text === undefined || text === workingSpecText(owner)) return undefined;
  try {
    const earlier = applySettings(owner, JSON.parse(text));
    return settingsHash(earlier) === settingsHash(owner) ? undefined : earlier;
  } catch {
    return undefined;
  }
}

function applySettings(owner: MachineOwner, stored: unknown): MachineOwner {
  if (owner.kind === 'EtcdCluster') {
    const settings = etcdSettings(EtcdSettings.parse(stored));
    const machineTemplate = { ...owner.spec.machineTemplate, spec: settings.machineTemplate.spec };
    return { ...owner, spec: { ...owner.spec, ...settings, machineTemplate } };
  }
  const { version, machineTemplate, kubeadmConfigSpec } = ControlPlaneSettings.parse(stored);
  const present = owner.spec.machineTemplate;
  const template = { ...present, spec: { ...present.spec, infrastructureRef: machineTemplate.spec.infrastructureRef } };
  const spec = { ...owner.spec, version, machineTemplate: template, kubeadmConfigSpec };
  return { ...owner, spec: withManagedEndpoints(spec, specEndpoints(owner.spec)) };
}

/** The revision that a machine with these endpoints would have. */
export function settingsHash(owner: MachineOwner, endpoints: readonly string[] = []): string {
  return owner.kind === 'EtcdCluster'
    ? etcdRevision(owner.spec)
    : controlPlaneRevision(withManagedEndpoints(owner.spec, endpoints));
}

// This is asked for every outdated machine in every reconcile, and hashing a spec is slow.
const hashesOf = memoizeByIdentity((_spec: object) => new Map<string, string>());

export function isCreatedFrom(owner: MachineOwner, { revision, etcdEndpoints = [] }: MachineFacts): boolean {
  const hashes = hashesOf(owner.spec);
  const key = etcdEndpoints.join();
  if (!hashes.has(key)) hashes.set(key, settingsHash(owner, etcdEndpoints));
  return revision === hashes.get(key);
}
