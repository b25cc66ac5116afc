import { isKubeadm } from '../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION } from '../../lib/api/names.ts';
import type { Undo, Versions } from '../../lib/api/undo.ts';
import { etcdVersion, isOlder, releaseIn } from '../../lib/api/versions.ts';
import { prune } from '../../lib/kube/prune.ts';
import { asControlPlane } from './stand-in.ts';
import { settingsHash, withStoredSettings } from './working-spec.ts';
import type { MachineOwner, Owner, Scope, World } from './world.ts';

/** The versions in an object's spec, and the same object with earlier ones. */

export function versionsOf(owner: Owner): Versions {
  const local =
    owner.kind === 'EtcdCluster' ? undefined : owner.spec.kubeadmConfigSpec?.clusterConfiguration?.etcd?.local;
  const template = owner.spec.machineTemplate.spec.infrastructureRef.name;
  return { version: owner.spec.version, ...(local?.imageTag && { etcdImageTag: local.imageTag }), template };
}

type Numbers = Pick<Versions, 'version' | 'etcdImageTag'>;

export const describeVersions = ({ version, etcdImageTag }: Numbers): string =>
  etcdImageTag === undefined ? version : `${version} with etcd ${etcdImageTag}`;

export const isSameVersion = (a: Numbers, b: Numbers): boolean =>
  etcdVersion(a.version) === etcdVersion(b.version) && a.etcdImageTag === b.etcdImageTag;

export const isEarlierVersion = (a: Numbers, b: Numbers): boolean =>
  isOlder(a.version, b.version) ||
  (!isOlder(b.version, a.version) && isOlder(releaseIn(a.etcdImageTag ?? '') ?? '', releaseIn(b.etcdImageTag ?? '')));

export const asMachineOwner = (owner: Owner): MachineOwner => (isKubeadm(owner) ? asControlPlane(owner) : owner);

/** The object as it is stored, whichever spec the rules are being given. */
export function storedOwner(
  world: Pick<World, 'stored' | 'controlPlane' | 'etcdCluster'>,
  scope: Scope,
): Owner | undefined {
  return (world.stored ?? world)[scope === 'etcd' ? 'etcdCluster' : 'controlPlane'];
}

/** The object with each of the earlier machine settings that its annotations hold. The newer is first. */
export function withEarlierSettings(owner: Owner): MachineOwner[] {
  if (isKubeadm(owner)) return [];
  return [ANNOTATION.workingSpec, ANNOTATION.specBeforeUpgrade].flatMap(
    (name) => withStoredSettings(owner, name) ?? [],
  );
}

/**
 * What a restore that undoes an upgrade creates machines from. Those are the settings that worked with the earlier
 * versions, unless a person changes the spec meanwhile. The versions are never the spec's.
 */
export function withUndo(owner: Owner, { from, to, revision }: Undo): Owner {
  const present = versionsOf(owner);
  if (isSameVersion(present, to)) return owner;
  const isEdited = settingsHash(asMachineOwner(owner)) !== revision;
  const earlier = isEdited ? undefined : withEarlierSettings(owner).find((each) => isSameVersion(versionsOf(each), to));
  return withVersions(
    earlier ?? owner,
    present.template === from.template ? to : { ...to, template: present.template },
  );
}

function withVersions(owner: Owner, { version, etcdImageTag, template }: Versions): Owner {
  const spec = structuredClone(owner.spec);
  spec.version = version;
  spec.machineTemplate.spec.infrastructureRef.name = template;
  if (owner.kind === 'EtcdCluster' || versionsOf(owner).etcdImageTag === etcdImageTag)
    return { ...owner, spec } as Owner;
  const { clusterConfiguration = {}, ...others } = owner.spec.kubeadmConfigSpec ?? {};
  const etcd = prune({ local: { ...clusterConfiguration.etcd?.local, imageTag: etcdImageTag } });
  const configuration = prune({ clusterConfiguration: { ...clusterConfiguration, etcd } });
  return { ...owner, spec: { ...spec, kubeadmConfigSpec: { ...others, ...configuration } } } as Owner;
}

/**
 * A restore has undone the upgrade to the spec's versions, and something has put them back, such as a GitOps tool. This
 * gives the object with the settings that its machines have, which it keeps until a person says otherwise.
 */
export function withoutUndoneUpgrade(owner: Owner): MachineOwner | undefined {
  const undone = owner.metadata.annotations?.[ANNOTATION.undoneUpgrade];
  if (undone === undefined || isKubeadm(owner) || undone !== describeVersions(versionsOf(owner))) return undefined;
  const working = withStoredSettings(owner, ANNOTATION.workingSpec);
  return working && isEarlierVersion(versionsOf(working), versionsOf(owner)) ? working : undefined;
}

/** The object that machines are created from in place of the stored one, if an upgrade is being undone or has been. */
export function earlierOwner(
  world: Pick<World, 'record' | 'controlPlane' | 'etcdCluster'>,
  scope: Scope,
): Owner | undefined {
  const owner = storedOwner(world, scope);
  const { restore } = world.record.etcd;
  const undo = restore?.phase === 'abandoned' ? undefined : restore?.undo?.[scope];
  const earlier = owner && (undo ? withUndo(owner, undo) : withoutUndoneUpgrade(owner));
  return earlier === owner ? undefined : earlier;
}
