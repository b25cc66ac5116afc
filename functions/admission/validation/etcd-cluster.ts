import { z } from 'zod';
import type { EtcdCluster } from '../../../lib/api/etcd-cluster.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { readRestore } from '../../../lib/api/record.ts';
import { releaseIn } from '../../../lib/api/versions.ts';
import { ETCD_OWNED_FLAGS } from '../../../lib/api/owned-flags.ts';
import { baselineOf } from '../review/moved-objects.ts';
import { backupErrors } from './backup.ts';
import { machineSetupErrors } from './bootstrap.ts';
import {
  flagErrors,
  flagNameErrors,
  machineMetadataErrors,
  memberCountErrors,
  nameErrors,
  withoutOwned,
  windowErrors,
} from './common.ts';
import { flagValueErrors } from './etcd-flags.ts';
import { infrastructureRefErrors } from './machine-template.ts';
import { newErrors, type ValidationError } from '../review/validation-error.ts';
import { hasPublished } from '../mutation/etcd-cluster.ts';
import { memberTlsErrors } from './tls-flags.ts';
import {
  fromStoredSpec,
  memberVersions,
  unsupportedErrors,
  versionChangeErrors,
  versionFormatErrors,
  type Running,
} from './versions.ts';

export function validateEtcdCluster(written: EtcdCluster, stored: EtcdCluster | undefined): ValidationError[] {
  const errors = newErrors(errorsOf, written, baselineOf(written, stored));
  if (!stored) return errors;
  const change = { from: stored.spec.version, to: written.spec.version };
  return [
    ...errors,
    ...lateAdoptionErrors(written, stored),
    ...versionChangeErrors('etcd', 'spec.version', change, runningVersions(stored)),
  ];
}

function errorsOf(etcd: EtcdCluster): ValidationError[] {
  const { spec } = etcd;
  const flags = withoutOwned(ETCD_OWNED_FLAGS, spec.extraArgs);
  return [
    ...nameErrors(etcd),
    ...memberCountErrors(spec.replicas),
    ...versionFormatErrors(spec.version, '3.6.5'),
    ...unsupportedErrors('etcd', 'spec.version', spec.version),
    ...imageTagErrors(spec.version),
    ...flagErrors('spec.extraArgs', spec.extraArgs, ETCD_OWNED_FLAGS, (flag) =>
      flag === 'data-dir'
        ? 'is a flag that Quorate sets. Use spec.dataDir instead.'
        : "is a flag that Quorate controls, to keep a member's identity, cluster and TLS intact. Remove it.",
    ),
    ...flagNameErrors('spec.extraArgs', flags),
    ...flagValueErrors('spec.extraArgs', flags),
    ...memberTlsErrors(spec),
    ...memberNetworkErrors(spec.memberNetwork),
    ...endpointModeErrors(spec),
    ...backupErrors('spec.backup', spec.backup),
    ...machineSetupErrors('spec.bootstrap', spec.bootstrap, 'etcd'),
    ...infrastructureRefErrors(spec.machineTemplate.spec.infrastructureRef),
    ...machineMetadataErrors(spec.machineTemplate.metadata),
    ...windowErrors(spec.maintenanceWindow),
  ];
}

/**
 * A machine starts etcd only if `etcd --version` prints exactly `spec.version`. A suffix that starts with a digit, as
 * in `3.6.5-0`, numbers an image, and etcd never prints it.
 */
function imageTagErrors(version: string): ValidationError[] {
  if (!/^v?[\d.]+-\d/.test(version)) return [];
  const advice = `is the tag of an image, and no etcd reports it as its version. Use ${releaseIn(version)}.`;
  return [{ field: 'spec.version', value: version, advice }];
}

const Cidr = z.union([z.cidrv4(), z.cidrv6()]).optional();

function memberNetworkErrors(value: string | undefined): ValidationError[] {
  if (Cidr.safeParse(value).success) return [];
  const advice = 'is not a CIDR. Write one network with its prefix length, such as 10.0.0.0/16 or fd00:1::/64.';
  return [{ field: 'spec.memberNetwork', value, advice }];
}

function endpointModeErrors({ endpointMode, memberNetwork }: EtcdCluster['spec']): ValidationError[] {
  if (endpointMode !== 'Stable' || !z.cidrv6().safeParse(memberNetwork).success) return [];
  const advice = 'needs members with IPv4 addresses, and spec.memberNetwork is IPv6. Use Direct, or an IPv4 network.';
  return [{ field: 'spec.endpointMode', value: endpointMode, advice }];
}

function lateAdoptionErrors({ spec }: EtcdCluster, stored: EtcdCluster): ValidationError[] {
  if (!spec.adopt || stored.spec.adopt || !hasPublished(stored)) return [];
  const advice =
    "can't be added once the EtcdCluster has started an etcd of its own. Create a new EtcdCluster with this field.";
  return [{ field: 'spec.adopt', value: undefined, advice }];
}

function runningVersions(stored: EtcdCluster): Running[] {
  // Status shows the members that a restore is building, but the old etcd is used again if that restore is cancelled.
  const { phase, undo } = readRestore(stored.metadata.annotations?.[ANNOTATION.restore]) ?? {};
  if (undo?.etcd && phase !== 'switching')
    return [
      { version: undo.etcd.from.version, source: 'until the restore switches to the new etcd, the old one runs' },
    ];
  const reported = memberVersions(stored.status?.members);
  return reported.length === 0 && hasPublished(stored) ? fromStoredSpec(stored.spec.version) : reported;
}
