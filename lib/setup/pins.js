/**
 * One version of one conda-forge package. Each gets a prefix of its own, because the sandbox runs
 * two versions of a program side by side.
 *
 * @typedef {object} Pin
 * @property {string} name
 * @property {string} version
 * @property {readonly string[]} programs What must be in its `bin` for the install to count.
 */

/** @type {(name: string, programs: string[], ...versions: string[]) => Pin[]} */
const pinned = (name, programs, ...versions) => versions.map((version) => ({ name, version, programs }));

/** The programs that every sandbox needs, oldest version first. */
export const PINS = {
  node: pinned('nodejs', ['node'], '24.16.0'),
  etcd: pinned('etcd', ['etcd', 'etcdctl'], '3.4.15', '3.4.16'),
  kubernetes: pinned('kubernetes-server', ['kube-apiserver', 'kube-controller-manager'], '1.33.4', '1.34.3'),
  kubectl: pinned('kubernetes-client', ['kubectl'], '1.34.3'),
  redis: pinned('redis-server', ['redis-server', 'redis-cli'], '8.8.0'),
};

/**
 * Only real machines need it.
 *
 * @type {Pin}
 */
export const COREDNS = { name: 'coredns', version: '1.8.4', programs: ['coredns'] };

/**
 * The sandbox's backup storage. The demo does not need it.
 *
 * @type {Pin}
 */
export const MINIO = { name: 'minio-server', version: '2025.01.20.14.49.07', programs: ['minio'] };
