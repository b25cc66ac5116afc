import { EtcdClusterSpec } from '../../lib/api/etcd-cluster.ts';
import { secretName } from '../../lib/api/names.ts';
import { UserError } from '../../lib/process/errors.ts';
import { isMapping, mapText, textOf, valueAt, type Mapping, type Text } from '../../lib/manifests/values.ts';
import { dotted, ObjectEditor, type Move } from './object-editor.ts';
import { realEndpoints, type RelatedObjects } from './related-objects.ts';
import { dropUnknownFields } from './unknown-fields.ts';
import { convertReference, INFRASTRUCTURE_REF, requireKnownFormat } from './machines.ts';
import { annotation, changeKind } from './metadata.ts';

export interface EtcdOptions {
  /** If the EtcdadmCluster has no status, adopt the endpoints that the KubeadmControlPlane lists. */
  adopt?: boolean;
  /** The version to use for an EtcdadmCluster that has none. */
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
const INSTALL_ADVICE = {
  etcdReleaseURL:
    "Unless the image has this version of etcd on its PATH, set spec.bootstrap.install to this URL and the archive's SHA-256.",
  installDir: 'Quorate looks for etcd on the PATH, and installs it under /opt/etcd.',
};

export function toEtcdCluster(original: Mapping, related: RelatedObjects, options: EtcdOptions): ObjectEditor {
  const editor = new ObjectEditor(original);
  requireKnownFormat(editor, `${CONFIG}.format`);
  convertRetries(editor);
  changeKind(editor, 'EtcdCluster');
  const cluster = related.clusterNameOfEtcd(original);
  const spec = editor.get(['spec']);
  if (!isMapping(spec)) throw new UserError('It has no spec.');
  editor.object['spec'] = { clusterName: cluster.name, ...spec };
  if (cluster.guessed)
    editor.note(
      [],
      `gets spec.clusterName ${textOf(cluster.name)}, a guess, since no Cluster in the input names it. Check that.`,
    );
  for (const [name, advice] of Object.entries(INSTALL_ADVICE))
    editor.drop(dotted(`${CONFIG}.cloudInitConfig.${name}`), advice);
  editor.leaveOut(dotted(`${CONFIG}.etcdadmBuiltin`), NO_ETCDADM);
  editor.drop(dotted(`${CONFIG}.etcdadmInstallCommands`), NO_ETCDADM);
  for (const move of MOVES) editor.move(move);
  if (!editor.get(['spec', 'version'])) editor.set(['spec', 'version'], options.etcdVersion ?? missingVersion());
  convertReference(editor, INFRASTRUCTURE_REF);
  adopt(editor, cluster.name, endpointsToAdopt(original, related, options));
  dropUnknownFields(editor, ['spec'], EtcdClusterSpec);
  editor.removeIfEmpty(['spec', 'bootstrap']);
  return editor;
}

/** etcdadm's members have RSA keys, and Quorate's have ECDSA keys. */
function withEcdsaSuites(suites: string): string {
  const both = [suites, suites.replaceAll('_ECDHE_RSA_', '_ECDHE_ECDSA_')];
  return [...new Set(both.flatMap((list) => list.split(',')))].join(',');
}

function missingVersion(): never {
  throw new UserError(`${VERSION} is not set, and Quorate needs etcd's version. Give it with --etcd-version.`);
}

function convertRetries(editor: ObjectEditor): void {
  if (editor.get(RETRIES) !== '0') return editor.drop(RETRIES, 'Set spec.remediation.unhealthyAfterSeconds instead.');
  editor.remove(RETRIES);
  editor.add(dotted('spec.remediation.enabled'), false);
}

export function reportedEndpoints(etcd: Mapping): string[] {
  return [valueAt(etcd, ['status', 'endpoints'])].flat().flatMap((list) => textOf(list)?.match(/[^\s,]+/g) ?? []);
}

function endpointsToAdopt(original: Mapping, related: RelatedObjects, options: EtcdOptions): unknown[] {
  const reported = reportedEndpoints(original);
  if (reported.length > 0 || !options.adopt) return reported;
  const listed = realEndpoints(related.controlPlaneOf(original));
  if (listed.length > 0) return listed;
  throw new UserError(
    '--adopt finds no endpoints, in its status or in its KubeadmControlPlane. Export both with kubectl get -o yaml.',
  );
}

/** Leaves `spec.adopt.clusterID` unset, so that a person has to confirm the adoption. */
function adopt(editor: ObjectEditor, cluster: Text, endpoints: unknown[]): void {
  if (endpoints.length === 0) {
    const message =
      'has no status.endpoints, so the EtcdCluster would start a new, empty etcd. If this one is running, ' +
      "it needs spec.adopt: convert the live object, or use --adopt to take the KubeadmControlPlane's endpoints.";
    return editor.note([], message);
  }
  const authoritySecretRef = { name: mapText(cluster, (name) => secretName(name, 'managed-etcd')) };
  editor.add(['spec', 'adopt'], { endpoints, authoritySecretRef });
  editor.note([], 'gets spec.adopt. Quorate only observes it until you copy status.clusterID to spec.adopt.clusterID.');
}
