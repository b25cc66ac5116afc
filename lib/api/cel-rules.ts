import { CERTIFICATES_DIR } from './kubeadm-config.ts';
import { API_SERVER_OWNED_FLAGS, ETCD_OWNED_FLAGS, STACKED_ETCD_OWNED_FLAGS } from './owned-flags.ts';

/**
 * The validation rules in the CRDs. Unlike the webhook's, they also apply to a moved object and where the webhook is
 * not registered.
 *
 * The webhook repeats some of them, marked `inCrd`, because `quorate convert` has no API server, `etcdClusterTemplate`
 * is checked as an EtcdCluster, and one reply should list every error. `test/integration/admission.test.ts` runs one
 * table of cases against both.
 */

export interface CelRule {
  /** The field that carries the rule, such as `spec.extraArgs`. */
  on: string;
  rule: string;
  fieldPath?: string;
  messageExpression: string;
  optionalOldSelf?: true;
}

/** A CEL expression about a spec, given the expression for that spec. */
type Term = (spec: string) => string;

/** The messages of rules that the webhook repeats. CEL's `format` and Node's both fill in `%d`. */
export const RULE_MESSAGES = {
  evenMembers: 'must be odd, since these are etcd members. Use %d or %d.',
  noSurge: "removes a member first, which stacked etcd can't afford with replicas: %d. Use 1, or at least 3 replicas.",
  stackedSurge: 'is more than stacked etcd can use, because its members join one at a time. Use at most 2.',
  localEtcd: 'is only for stacked etcd, and this control plane has external etcd. Remove it.',
  plainHttp: 'has no TLS, which kubeadm refuses. Serve etcd over TLS, and use https://.',
};

const CONFIGURATION = 'kubeadmConfigSpec.clusterConfiguration';
const EXTERNAL = `${CONFIGURATION}.etcd.external`;
const MAX_SURGE = 'rollout.strategy.rollingUpdate.maxSurge';

const optional = (spec: string, path: string): string => `${spec}.?${path.replaceAll('.', '.?')}`;
const isSet = (spec: string, path: string): string => `${optional(spec, path)}.hasValue()`;
const valueOf =
  (path: string, fallback: string): Term =>
  (spec) =>
    `${optional(spec, path)}.orValue(${fallback})`;
const celFormat = (text: string, ...values: string[]): string =>
  `${JSON.stringify(text)}.format([${values.join(', ')}])`;

const replicas = valueOf('replicas', '1');
const stacked: Term = (spec) => `(!has(${spec}.etcdClusterRef) && !${isSet(spec, EXTERNAL)})`;

/**
 * A rule that refuses a spec for which `broken` holds, unless the stored spec is broken with the same `offendingValue`.
 * The API server tolerates an old error only while the field that carries the rule is unchanged. These rules are on the
 * whole spec, so they have to make that comparison themselves.
 */
function forbid(path: string, broken: Term, offendingValue: Term | undefined, messageExpression: string): CelRule {
  const old = 'oldSelf.value()';
  const same = offendingValue ? ` && ${offendingValue('self')} == ${offendingValue(old)}` : '';
  const rule = `!(${broken('self')}) || (oldSelf.hasValue() && ${broken(old)}${same})`;
  return { on: 'spec', rule, optionalOldSelf: true, fieldPath: `.${path}`, messageExpression };
}

function immutable(
  path: string,
  value: Term,
  advice: string,
  rule = `${value('self')} == ${value('oldSelf')}`,
): CelRule {
  return {
    on: 'spec',
    rule,
    fieldPath: `.${path}`,
    messageExpression: celFormat(`can't change from '%s' to '%s'. ${advice}`, value('oldSelf'), value('self')),
  };
}

function oddReplicas(applies: Term): CelRule {
  const count = replicas('self');
  const message = celFormat(`%d ${RULE_MESSAGES.evenMembers}`, count, `${count} - 1`, `${count} + 1`);
  return forbid('replicas', (spec) => `${applies(spec)} && ${replicas(spec)} % 2 == 0`, replicas, message);
}

/** This avoids `orValue`, behind which the API server's cost estimate loses a string's maximum length. */
function unchanged(path: string, fallback = ''): string {
  const [now, before] = [isSet('self', path), isSet('oldSelf', path)];
  const isDefault: Term = (spec) => `${spec}.${path} == '${fallback}'`;
  return `${now} ? (${before} ? self.${path} == oldSelf.${path} : ${isDefault('self')}) : (!${before} || ${isDefault('oldSelf')})`;
}

function ownedFlags(path: string, flags: readonly string[]): CelRule {
  const owned = `[${flags.map((flag) => `'${flag}'`).join(', ')}]`;
  const name = "arg.name.replace('_', '-')";
  const found = `${owned}.filter(flag, self.exists(arg, ${name} == flag))`;
  return {
    on: `spec.${path}`,
    rule: `self.all(arg, !(${name} in ${owned}))`,
    messageExpression: celFormat("can't set %s, which Quorate controls. Remove it.", found),
  };
}

export const CONTROL_PLANE_RULES: CelRule[] = [
  oddReplicas(stacked),
  {
    on: 'spec',
    rule: '!has(self.etcdClusterTemplate) || has(self.etcdClusterRef)',
    fieldPath: '.etcdClusterRef',
    messageExpression: JSON.stringify('has no default while the ControlPlane has no name. Name the EtcdCluster here.'),
  },
  forbid(
    MAX_SURGE,
    (spec) => `${stacked(spec)} && ${valueOf(MAX_SURGE, '1')(spec)} == 0 && ${replicas(spec)} < 3`,
    replicas,
    celFormat(`0 ${RULE_MESSAGES.noSurge}`, replicas('self')),
  ),
  forbid(
    MAX_SURGE,
    (spec) => `${stacked(spec)} && ${valueOf(MAX_SURGE, '1')(spec)} > 2`,
    undefined,
    celFormat(`%d ${RULE_MESSAGES.stackedSurge}`, valueOf(MAX_SURGE, '1')('self')),
  ),
  forbid(
    `${CONFIGURATION}.etcd.local`,
    (spec) => `!${stacked(spec)} && ${isSet(spec, `${CONFIGURATION}.etcd.local`)}`,
    undefined,
    JSON.stringify(RULE_MESSAGES.localEtcd),
  ),
  {
    on: `spec.${EXTERNAL}.endpoints`,
    rule: "self.all(url, !url.startsWith('http://'))",
    messageExpression: JSON.stringify(`an http:// URL ${RULE_MESSAGES.plainHttp}`),
  },
  immutable(
    `${CONFIGURATION}.etcd`,
    (spec) => `(${stacked(spec)} ? 'stacked' : 'external')`,
    'The data would be left behind. Undo the change, or create a new cluster.',
  ),
  immutable(
    `${CONFIGURATION}.controlPlaneEndpoint`,
    valueOf(`${CONFIGURATION}.controlPlaneEndpoint`, "''"),
    'Every node and kubeconfig holds it. Undo the change, and add a further name to apiServer.certSANs instead.',
    unchanged(`${CONFIGURATION}.controlPlaneEndpoint`),
  ),
  immutable(
    `${CONFIGURATION}.certificatesDir`,
    valueOf(`${CONFIGURATION}.certificatesDir`, `'${CERTIFICATES_DIR}'`),
    'Every kubelet looks for the CA there. Undo the change.',
    unchanged(`${CONFIGURATION}.certificatesDir`, CERTIFICATES_DIR),
  ),
  ownedFlags(`${CONFIGURATION}.apiServer.extraArgs`, API_SERVER_OWNED_FLAGS),
  ownedFlags(`${CONFIGURATION}.etcd.local.extraArgs`, STACKED_ETCD_OWNED_FLAGS),
];

export const ETCD_CLUSTER_RULES: CelRule[] = [
  oddReplicas(() => 'true'),
  immutable('clusterName', (spec) => `${spec}.clusterName`, 'Undo the change, and create another EtcdCluster.'),
  ownedFlags('extraArgs', ETCD_OWNED_FLAGS),
];

export const BACKUP_RULES: CelRule[] = [
  immutable('clusterName', (spec) => `${spec}.clusterName`, 'Undo the change, and create another EtcdBackup.'),
  {
    on: 'spec',
    rule: '!has(oldSelf.stored) || (has(self.stored) && self.stored.path == oldSelf.stored.path)',
    fieldPath: '.stored',
    messageExpression: JSON.stringify("says where the backup is, so its path can't change. Create another EtcdBackup."),
  },
  {
    on: 'spec',
    rule: 'has(oldSelf.replayTo) ? has(self.replayTo) && self.replayTo == oldSelf.replayTo : !has(self.replayTo)',
    fieldPath: '.replayTo',
    messageExpression: JSON.stringify("can't change. Create another EtcdBackup."),
  },
  {
    on: 'spec',
    rule: '!has(self.replayTo) || !has(self.member)',
    fieldPath: '.member',
    messageExpression: JSON.stringify("can't be set with replayTo, which takes no snapshot."),
  },
];

export const MAINTENANCE_RULES: CelRule[] = [
  immutable('clusterName', (spec) => `${spec}.clusterName`, 'Undo the change, and create another EtcdMaintenance.'),
  {
    on: 'spec.backup.beforeUpgrade',
    rule: '!self',
    messageExpression: JSON.stringify(
      "can't be true, because a KubeadmControlPlane does not wait for Quorate. Run `quorate backup` before you upgrade.",
    ),
  },
];

export const RESTORE_RULES: CelRule[] = [
  {
    on: 'spec',
    rule: 'self == oldSelf',
    messageExpression: JSON.stringify("can't change. Delete this EtcdRestore, and create another."),
  },
  {
    on: 'spec.from',
    rule: '[has(self.backup), has(self.member), has(self.time)].exists_one(isSet, isSet)',
    messageExpression: JSON.stringify('must name exactly one of a backup, a member and a time.'),
  },
];

export const ROLLOUT_POLICY_RULES: CelRule[] = [
  {
    on: 'spec.clusterSelector.matchExpressions',
    rule: "self.all(each, (each.operator in ['In', 'NotIn']) == (has(each.values) && size(each.values) > 0))",
    messageExpression: JSON.stringify('must have values for In and NotIn, and none for Exists and DoesNotExist.'),
  },
];
