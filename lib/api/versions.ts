import semver from 'semver';

/** Both `1.34.3` and `v1.34.3` are accepted everywhere. These give each program's own spelling. */

export const etcdVersion = (version: string): string => version.replace(/^v/, '');
export const kubernetesVersion = (version: string): string => `v${etcdVersion(version)}`;

export const VERSION_PATTERN = /^v?(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$/;

/** etcd and Kubernetes can both be upgraded within a minor version, or to the next one. */
export function canFollow(running: string, next: string): boolean {
  const [from, to] = [running, next].map((each) => semver.coerce(each));
  return !from || !to || (from.major === to.major && [0, 1].includes(to.minor - from.minor));
}

/** The three numbers in a version or in an image's tag, such as `3.6.14` in `v3.6.14_fips`. */
export const releaseIn = (text: string): string | undefined => /(?<![\d.])\d+\.\d+\.\d+/.exec(text)?.[0];

/** Ignores suffixes. Returns false if either argument is not a version. */
export function isOlder(version: string, than: string | undefined): boolean {
  const [a, b] = [version, than].map((each) => semver.coerce(each));
  return a && b ? semver.lt(a, b) : false;
}
