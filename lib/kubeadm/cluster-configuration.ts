import { isDeepStrictEqual } from 'node:util';
import { parseDocument } from 'yaml';
import type { Arg } from '../api/fields.ts';
import { ETCD_CLIENT_FILES, type ClusterConfiguration } from '../api/kubeadm-config.ts';
import { parseDuration } from '../kube/duration.ts';
import { prune } from '../kube/prune.ts';
import { argsIn, fieldsOf, formatFor, toYaml, V1BETA3, V1BETA4, type Fields, type Format } from './format.ts';

export interface WantedConfiguration {
  version: string;
  configuration: ClusterConfiguration;
}

const COMPONENTS = ['apiServer', 'controllerManager', 'scheduler'] as const;
const LOCAL_ETCD_SETTINGS = ['imageRepository', 'imageTag', 'extraArgs', 'extraEnvs', 'serverCertSANs', 'peerCertSANs'];
const PERIODS = ['certificateValidityPeriod', 'caCertificateValidityPeriod'];

/** The new YAML for the key `ClusterConfiguration` of `kubeadm-config`, or `undefined` if it already means the same. */
export function reconcileClusterConfiguration(current: string, wanted: WantedConfiguration): string | undefined {
  return rewrite(current, (before) => applyConfiguration(before, wanted));
}

/** Like `reconcileClusterConfiguration`, but changes only the endpoints of external etcd. */
export function reconcileEtcdEndpoints(current: string, endpoints: string[]): string | undefined {
  return rewrite(current, (before) => {
    const etcd = fieldsOf(before['etcd']);
    return { ...before, etcd: withExternalEtcd(etcd, { ...fieldsOf(etcd['external']), endpoints }) };
  });
}

function rewrite(current: string, change: (before: Fields) => Fields): string | undefined {
  const before = parseClusterConfiguration(current);
  const after = change(before);
  return isDeepStrictEqual(canonical(before), canonical(after)) ? undefined : toYaml(after);
}

export function parseClusterConfiguration(text: string): Fields {
  const document = parseDocument(text);
  const [error] = document.errors;
  // The parser's own message quotes the text, in which a flag may hold a secret.
  if (error) throw unusable(`is not valid YAML (line ${error.linePos?.[0].line ?? 1})`);
  const fields = fieldsOf(document.toJS());
  if (fields['kind'] !== 'ClusterConfiguration') throw unusable('is empty or of another kind');
  if (fields['apiVersion'] !== V1BETA3 && fields['apiVersion'] !== V1BETA4) {
    throw unusable(`is in neither ${V1BETA3} nor ${V1BETA4}`);
  }
  return fields;
}

/** Applies the spec to `base`, and converts it to the format of the wanted version. Other keys stay as they are. */
export function applyConfiguration(base: Fields, { version, configuration }: WantedConfiguration): Fields {
  const format = formatFor(version);
  const period = (days?: number): string | undefined => (days === undefined ? undefined : `${days * 24}h0m0s`);
  const next: Fields = {
    ...structuredClone(base),
    apiVersion: format,
    kubernetesVersion: version.replace(/^v?/, 'v'),
    featureGates: prune({ gates: configuration.featureGates }).gates,
    // kubeadm fills in defaults for these, so they are kept when the spec doesn't set them.
    ...prune({
      certificatesDir: configuration.certificatesDir,
      imageRepository: configuration.imageRepository,
      encryptionAlgorithm: configuration.encryptionAlgorithm,
      certificateValidityPeriod: period(configuration.certificateValidityPeriodDays),
      caCertificateValidityPeriod: period(configuration.caCertificateValidityPeriodDays),
    }),
  };
  for (const name of COMPONENTS) {
    const dropped = { extraArgs: undefined, extraVolumes: undefined, extraEnvs: undefined, certSANs: undefined };
    next[name] = { ...fieldsOf(next[name]), ...dropped, ...prune(configuration[name]) };
  }
  const { external, local } = configuration.etcd ?? {};
  const etcd = fieldsOf(next['etcd']);
  if (external) next['etcd'] = withExternalEtcd(etcd, external);
  else if (!etcd['external']) next['etcd'] = withLocalEtcd(etcd, local);
  const dns = prune(configuration.dns ?? {});
  if (Object.keys(dns).length > 0) next['dns'] = { ...fieldsOf(next['dns']), ...dns };
  convert(next, format);
  return next;
}

function withExternalEtcd(etcd: Fields, wanted: { endpoints?: string[] }): Fields {
  if (!wanted.endpoints?.length) throw new Error('external etcd has no endpoints to give to kubeadm');
  return {
    ...etcd,
    local: undefined,
    external: { ...fieldsOf(etcd['external']), ...ETCD_CLIENT_FILES, ...prune(wanted) },
  };
}

/** `dataDir` is kept when the spec doesn't set it, because kubeadm fills in a default. */
function withLocalEtcd(etcd: Fields, wanted: object = {}): Fields {
  const kept = Object.entries(fieldsOf(etcd['local'])).filter(([key]) => !LOCAL_ETCD_SETTINGS.includes(key));
  return { ...etcd, local: { ...Object.fromEntries(kept), ...prune(wanted) } };
}

/** Rewrites in place what the formats spell differently, and removes what `format` has no place for. */
function convert(document: Fields, format: Format): void {
  for (const component of componentsOf(document)) {
    component['extraArgs'] = argsIn(format, component['extraArgs']);
    if (format === V1BETA3) delete component['extraEnvs'];
  }
  if (format === V1BETA4) {
    delete fieldsOf(document['apiServer'])['timeoutForControlPlane'];
  } else {
    for (const key of [...PERIODS, 'encryptionAlgorithm', 'proxy']) delete document[key];
    delete fieldsOf(document['dns'])['disabled'];
  }
}

function componentsOf(document: Fields): Fields[] {
  return [...COMPONENTS.map((name) => document[name]), fieldsOf(document['etcd'])['local']].map(fieldsOf);
}

// kubeadm writes these, or leaves them out, whatever the spec says. The last two are of a variable's `valueFrom`.
const IMPLIED = new Map<string, unknown>(
  Object.entries({ readOnly: false, value: '', divisor: '0', apiVersion: 'v1' }),
);

/** A copy for comparison, in which equivalent ways to write a setting are equal. */
function canonical(document: Fields): Fields {
  const copy = JSON.parse(JSON.stringify(document), (key, value: unknown) =>
    value === null || IMPLIED.get(key) === value ? undefined : value,
  ) as Fields;
  for (const component of componentsOf(copy)) {
    // The sort is stable, so the values of a repeated flag keep their order.
    const byName = (a?: Arg, b?: Arg): number => String(a?.name).localeCompare(String(b?.name));
    if (Array.isArray(component['extraArgs'])) component['extraArgs'].sort(byName);
    for (const key of ['certSANs', 'serverCertSANs', 'peerCertSANs']) component[key] = asSet(component[key]);
  }
  const external = fieldsOf(fieldsOf(copy['etcd'])['external']);
  external['endpoints'] = asSet(external['endpoints']);
  for (const key of PERIODS) if (typeof copy[key] === 'string') copy[key] = parseDuration(copy[key]);
  return prune(copy);
}

/** kubeadm uploads host names in lower case. */
function asSet(hosts: unknown): unknown {
  return Array.isArray(hosts) ? hosts.map((host) => String(host).toLowerCase()).sort() : hosts;
}

function unusable(why: string): Error {
  return new Error(`the ClusterConfiguration in kube-system/kubeadm-config ${why}`);
}
