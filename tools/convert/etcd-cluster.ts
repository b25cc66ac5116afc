import { EtcdClusterSpec } from '../../lib/api/etcd-cluster.ts';
import { secretName } from '../../lib/api/names.ts';
import { UserError } from '../../lib/process/errors.ts';
import { isMapping, retext, textOf, valueAt, type Mapping, type Text } from '../../lib/manifests/values.ts';
import { dotted, Draft, type Move } from './draft.ts';
import { realEndpoints, type Family } from './family.ts';
import { fit, type Advice } from './fit.ts';
import { INFRASTRUCTURE_REF, reshapeInfrastructureRef, requireCloudConfig } from './machines.ts';
import { annotation, becomeKind } from './metadata.ts';

export interface EtcdOptions {
  /** Without a status, take the endpoints to adopt from the KubeadmControlPlane. */
  adopt?: boolean;
  /** For an EtcdadmCluster that states none. */
  etcdVersion?: string;
}

const CONFIG = 'spec.etcdadmConfigSpec';
const VERSION = `${CONFIG}.cloudInitConfig.version`;
const RETRIES = annotation('etcdcluster.cluster.x-k8s.io/healthcheck-retries');

const MOVES: Move[] = [
  { from: VERSION, to: 'spec.version' },
  { from: 'spec.infrastructureTemplate', to: INFRASTRUCTURE_REF },
  {
    from: `${CONFIG}.cipherSuites`,
    to: 'spec.extraArgs',
    convert: (value) =>
      value ? [{ name: 'cipher-suites', value: typeof value === 'string' ? withEcdsaSuites(value) : value }] : [],
  },
  { from: `${CONFIG}.preEtcdadmCommands`, to: `${CONFIG}.preEtcdCommands` },
  { from: `${CONFIG}.postEtcdadmCommands`, to: `${CONFIG}.postEtcdCommands` },
  { from: CONFIG, to: 'spec.bootstrap' },
];

const NO_ETCDADM = 'Quorate does not use etcdadm.';
const ADVICE: Advice = { etcdadmBuiltin: NO_ETCDADM, etcdadmInstallCommands: NO_ETCDADM };
const INSTALL_ADVICE: Advice = {
  etcdReleaseURL:
    "Unless the image has this version of etcd on its PATH, set spec.bootstrap.install to this URL and the archive's SHA-256.",
  installDir: 'Quorate looks for etcd on the PATH, and installs it under /opt/etcd.',
};

export function toEtcdCluster(original: Mapping, family: Family, options: EtcdOptions): Draft {
  const draft = new Draft(original);
  requireCloudConfig(draft, `${CONFIG}.format`);
  convertRetries(draft);
  becomeKind(draft, 'EtcdCluster');
  const cluster = family.clusterNameOfEtcd(original);
  const spec = draft.get(['spec']);
  if (!isMapping(spec)) throw new UserError('It has no spec.');
  draft.object['spec'] = { clusterName: cluster.name, ...spec };
  if (cluster.guessed)
    draft.note(
      [],
      `gets spec.clusterName ${textOf(cluster.name)}, a guess, since no Cluster here names it. Check that.`,
    );
  for (const [name, advice] of Object.entries(INSTALL_ADVICE))
    draft.drop(dotted(`${CONFIG}.cloudInitConfig.${name}`), advice);
  for (const move of MOVES) draft.move(move);
  if (!draft.get(['spec', 'version'])) draft.set(['spec', 'version'], options.etcdVersion ?? missingVersion());
  reshapeInfrastructureRef(draft);
  adopt(draft, cluster.name, endpointsToAdopt(original, family, options));
  fit(draft, ['spec'], EtcdClusterSpec, ADVICE);
  draft.takeIfEmpty(['spec', 'bootstrap']);
  return draft;
}

/** etcdadm's members have RSA keys, and Quorate's have ECDSA keys. */
function withEcdsaSuites(suites: string): string {
  const both = [suites, suites.replaceAll('_ECDHE_RSA_', '_ECDHE_ECDSA_')];
  return [...new Set(both.flatMap((list) => list.split(',')))].join(',');
}

function missingVersion(): never {
  throw new UserError(`${VERSION} is not set, and Quorate needs etcd's version. Give it with --etcd-version.`);
}

function convertRetries(draft: Draft): void {
  if (draft.get(RETRIES) !== '0') return draft.drop(RETRIES, 'Set spec.remediation.unhealthyAfterSeconds instead.');
  draft.take(RETRIES);
  draft.add(dotted('spec.remediation.enabled'), false);
}

function endpointsToAdopt(original: Mapping, family: Family, options: EtcdOptions): unknown[] {
  const reported = [valueAt(original, ['status', 'endpoints'])]
    .flat()
    .flatMap((list) => textOf(list)?.match(/[^\s,]+/g) ?? []);
  if (reported.length > 0 || !options.adopt) return reported;
  const listed = realEndpoints(family.controlPlaneOf(original));
  if (listed.length > 0) return listed;
  throw new UserError(
    '--adopt finds no endpoints, in its status or in its KubeadmControlPlane. Export both with kubectl get -o yaml.',
  );
}

/** The cluster ID is left for a person to confirm. */
function adopt(draft: Draft, cluster: Text, endpoints: unknown[]): void {
  if (endpoints.length === 0) {
    const message =
      'has no status.endpoints, so the EtcdCluster would start a new, empty etcd. If this one is running, ' +
      "it needs spec.adopt: convert the live object, or use --adopt to take the KubeadmControlPlane's endpoints.";
    return draft.note([], message);
  }
  const authoritySecretRef = { name: retext(cluster, (name) => secretName(name, 'managed-etcd')) };
  draft.add(['spec', 'adopt'], { endpoints, authoritySecretRef });
  draft.note([], 'gets spec.adopt. Quorate only observes it until you copy status.clusterID to spec.adopt.clusterID.');
}
