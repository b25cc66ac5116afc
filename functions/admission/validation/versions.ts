import type { Machine } from '../../../lib/api/cluster-api.ts';
import type { MemberStatus } from '../../../lib/api/etcd-cluster.ts';
import { etcdVersion, isOlder, releaseIn, VERSION_PATTERN } from '../../../lib/api/versions.ts';
import { isDeleting } from '../../../lib/kube/objects.ts';
import type { ValidationError } from '../review/validation-error.ts';
import { hasBooted } from '../review/affected-machines.ts';

/**
 * Which version may follow which. A new version is compared with those that are running, not with the stored spec, so a
 * version that never booted can always be corrected.
 */

export interface Running {
  version: string;
  /** Where the version was found, for the message. For example: "Machine demo-cp-1 runs". */
  source: string;
  /** Its Machine is being deleted, so it does not justify going back to its version. */
  deleting?: boolean;
}

interface Release {
  major: number;
  minor: number;
  patch: number;
}

type Program = keyof typeof SUPPORTED;

const SUPPORTED = {
  etcd: { major: 3, oldest: '3.4', lacks: 'a member of etcd could not join as a learner' },
  Kubernetes: { major: 1, oldest: '1.22', lacks: 'kubeadm could not read the configuration that Quorate writes' },
};

/** The patch release that every member needs before the next minor version, from etcd's upgrade guides. */
const ETCD_REQUIRED_PATCH: Readonly<Record<string, number>> = { '3.5': 32, '3.6': 11 };

export const fromStoredSpec = (version: string): Running[] => [{ version, source: 'the stored spec has' }];

export function machineVersions(machines: Machine[]): Running[] {
  return machines.filter(hasBooted).map((machine) => ({
    version: machine.spec.version ?? '',
    source: `Machine ${machine.metadata.name} runs`,
    deleting: isDeleting(machine),
  }));
}

export function memberVersions(members: Pick<MemberStatus, 'id' | 'machine' | 'version'>[] = []): Running[] {
  return members.flatMap(({ id, machine, version }) =>
    version === undefined ? [] : { version, source: `member ${machine ?? id} runs` },
  );
}

export function versionFormatErrors(version: string, example: string): ValidationError[] {
  if (VERSION_PATTERN.test(version)) return [];
  return [
    { field: 'spec.version', value: version, advice: `is not a full version. Give three numbers, such as ${example}.` },
  ];
}

/** `text` is a version or an image's tag. */
export function unsupportedErrors(program: Program, field: string, text = ''): ValidationError[] {
  const version = releaseIn(text);
  const { major, oldest, lacks } = SUPPORTED[program];
  if (version === undefined) return [];
  if (isOlder(version, oldest))
    return [{ field, value: text, advice: `is too old: before ${oldest}, ${lacks}. Use a later version.` }];
  if (version.startsWith(`${major}.`)) return [];
  return [{ field, value: text, advice: `is not a version of ${program}, whose versions start with ${major}.` }];
}

export function versionChangeErrors(
  program: Program,
  field: string,
  { from = '', to = '' }: { from?: string; to?: string },
  running: Running[],
): ValidationError[] {
  const target = release(to);
  if (!target || etcdVersion(from) === etcdVersion(to)) return [];
  const known = running
    .flatMap((each) => {
      const parsed = release(each.version);
      return parsed ? { ...each, ...parsed } : [];
    })
    .sort((a, b) => compareMinors(a, b) || a.patch - b.patch);
  const [oldest] = known;
  if (!oldest) return [];
  const advice =
    skip(target, oldest) ??
    downgrade(target, known.find(({ deleting }) => !deleting) ?? oldest) ??
    (program === 'etcd' ? missingPatch(target, oldest) : undefined);
  return advice === undefined ? [] : [{ field, value: to, advice }];
}

function skip(target: Release, { major, minor, source, version }: Running & Release): string | undefined {
  if (compareMinors(target, { major, minor: minor + 1, patch: 0 }) <= 0) return undefined;
  return `skips a minor version: ${source} ${version}. Upgrade to ${major}.${minor + 1} first, and let that finish.`;
}

function downgrade(target: Release, oldest: Running & Release): string | undefined {
  if (compareMinors(target, oldest) >= 0) return undefined;
  const { major, minor, source, version } = oldest;
  return (
    `goes back a minor version, which is possible only while that version still runs somewhere. The oldest now is ` +
    `${major}.${minor}: ${source} ${version}. Use ${major}.${minor} or ${major}.${minor + 1}. ` +
    `To undo the upgrade, restore the backup that was taken before it.`
  );
}

function missingPatch(target: Release, oldest: Running & Release): string | undefined {
  const line = `${oldest.major}.${oldest.minor}`;
  const patch = ETCD_REQUIRED_PATCH[line] ?? 0;
  if (compareMinors(target, oldest) <= 0 || oldest.patch >= patch) return undefined;
  return `needs every member at ${line}.${patch} or later: ${oldest.source} ${oldest.version}. Upgrade to ${line}.${patch} first, and let that finish.`;
}

/** A vendor's suffix doesn't count. Semver would rank `3.5.26-0`, an image's tag, below 3.5.26. */
function release(version: string): Release | undefined {
  const match = VERSION_PATTERN.exec(version);
  return match ? { major: Number(match[1]), minor: Number(match[2]), patch: Number(match[3]) } : undefined;
}

function compareMinors(a: Release, b: Release): number {
  return a.major - b.major || a.minor - b.minor;
}
