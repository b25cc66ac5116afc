import semver from 'semver';

/**
 * What each release of kubeadm asks of etcd. The figures are `MinExternalEtcdVersion` and `SupportedEtcdVersion` in its
 * `constants.go`. A release that is newer than these tables is taken to be like the newest in them.
 */

type Table = readonly (readonly [kubernetes: string, etcd: string])[];

export const NEWEST_MINIMUM = '3.5.24';

// The first row that matches counts. The minimum was raised in patch releases.
const EXTERNAL_MINIMUM: Table = [
  ['^1.34.2 || ~1.33.6 || ~1.32.10 || ~1.31.14', NEWEST_MINIMUM],
  ['~1.34.0', '3.5.21'],
  ['^1.31.0', '3.5.11'],
  ['~1.30.0', '3.4.13'],
];

const STACKED_MINOR: Table = [
  ['^1.37.0', '3.7'],
  ['^1.34.0', '3.6'],
  ['^1.22.0', '3.5'],
];

function lookUp(table: Table, kubernetes: string): string | undefined {
  const version = semver.coerce(kubernetes);
  return version ? table.find(([range]) => semver.satisfies(version, range))?.[1] : undefined;
}

/** `kubeadm init` fails its preflight check `ExternalEtcdVersion` on anything older. `kubeadm join` does not check. */
export const minimumExternalEtcd = (kubernetes: string): string | undefined => lookUp(EXTERNAL_MINIMUM, kubernetes);

/** The minor version that kubeadm picks for stacked etcd without an `imageTag`. */
export const defaultStackedEtcd = (kubernetes: string): string | undefined => lookUp(STACKED_MINOR, kubernetes);

/** Since 1.31 kubeadm probes a stacked member at `/livez` and `/readyz`, which etcd gained in 3.4.29 and 3.5.11. */
export function minimumStackedEtcd(kubernetes: string, etcd: string): string | undefined {
  return lookUp([['^1.31.0', etcd.startsWith('3.4.') ? '3.4.29' : '3.5.11']], kubernetes);
}
