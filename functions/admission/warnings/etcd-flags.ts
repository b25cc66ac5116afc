import type { Arg } from '../../../lib/api/fields.ts';
import { flagName } from '../../../lib/api/owned-flags.ts';
import { isOlder, releaseIn } from '../../../lib/api/versions.ts';
import { ETCD_FLAGS, hasFlag, NEWEST_KNOWN } from '../../../lib/etcd/flags.ts';
import type { MachineOwner } from '../../model/world.ts';
import { formatError } from '../review/validation-error.ts';
import type { Write } from '../review/write.ts';
import { CONFIGURATION } from '../validation/common.ts';
import { flagValueErrors, withoutVariables } from '../validation/etcd-flags.ts';
import { expectedStackedEtcd } from '../validation/stacked-etcd-version.ts';

/** A flag that etcd lacks is a warning and not an error, because a vendor's build or a later release may have it. */

export interface EtcdSettings {
  field: string;
  /** A release, an image's tag or only a minor version. It is absent if it can't be known. */
  version?: string;
  extraArgs?: Arg[];
}

export function flagWarnings({ written, stored }: Write): string[] {
  const before = stored ? unknownFlags(etcdSettingsOf(stored, stored)) : [];
  return unknownFlags(etcdSettingsOf(written, stored)).filter((warning) => !before.includes(warning));
}

/** Every reason why etcd would not start with these flags, including values that an older spec may still hold. */
export function flagProblems(settings: EtcdSettings): string[] {
  return [...flagValueErrors(settings.field, settings.extraArgs).map(formatError), ...unknownFlags(settings)];
}

export function etcdSettingsOf(owner: MachineOwner, stored?: MachineOwner): EtcdSettings {
  if (owner.kind === 'EtcdCluster') return { ...owner.spec, field: 'spec.extraArgs' };
  const { etcdClusterTemplate: template, kubeadmConfigSpec } = owner.spec;
  if (template) return { ...template.spec, field: 'spec.etcdClusterTemplate.spec.extraArgs' };
  return {
    field: `${CONFIGURATION}.etcd.local.extraArgs`,
    version: expectedStackedEtcd(owner.spec, stored?.kind === 'ControlPlane' ? stored : undefined),
    extraArgs: withoutVariables(kubeadmConfigSpec?.clusterConfiguration?.etcd?.local?.extraArgs),
  };
}

function unknownFlags({ field, version = '', extraArgs = [] }: EtcdSettings): string[] {
  const exact = releaseIn(version);
  const minor = (exact ?? version).split('.').slice(0, 2).join('.');
  const newest = NEWEST_KNOWN.find((known) => known.startsWith(`${minor}.`));
  if (newest === undefined) return [];
  const release = exact ?? newest;
  const doubt = isOlder(newest, release) ? ` Quorate knows etcd's flags up to ${newest}.` : '';
  return extraArgs
    .filter(({ name }) => !hasFlag(release, name))
    .map(({ name }) => {
      const meant = similarFlag(release, flagName(name));
      const remedy = meant === undefined ? 'Correct or remove it.' : `Did you mean "${meant}"?`;
      return `${field}: etcd ${exact ?? minor} has no flag "${name}", so new members will not start. ${remedy}${doubt}`;
    });
}

/** The same flag with or without `experimental-`, or one that differs only in two characters that are side by side. */
function similarFlag(release: string, name: string): string | undefined {
  const renamed = [name, `experimental-${name}`, name.replace(/^experimental-/, '')];
  const misspelled = [...ETCD_FLAGS.keys()].filter((known) => known.length > 6 && differLittle(known, name));
  return [...renamed, ...misspelled].find((each) => hasFlag(release, each));
}

function differLittle(a: string, b: string): boolean {
  const start = a.split('').findIndex((character, index) => character !== b[index]);
  const rest = Math.max(a.length, b.length) - (start < 0 ? a.length : start) - 2;
  return rest <= 0 || a.slice(-rest) === b.slice(-rest);
}
