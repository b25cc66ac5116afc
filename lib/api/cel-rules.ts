import { API_SERVER_OWNED_FLAGS, ETCD_OWNED_FLAGS, STACKED_ETCD_OWNED_FLAGS } from './owned-flags.ts';

/**
 * The rules that the CRDs hold themselves. The API server forgives an old fault while the field that carries the rule
 * is unchanged. That is too little for a rule on the whole spec, so those compare their own fields with the stored ones.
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

const CONFIGURATION = 'kubeadmConfigSpec.clusterConfiguration';
const EXTERNAL = `${CONFIGURATION}.etcd.external`;
const MAX_SURGE = 'rollout.strategy.rollingUpdate.maxSurge';

const optional = (spec: string, path: string): string => `${spec}.?${path.replaceAll('.', '.?')}`;
const isSet = (spec: string, path: string): string => `${optional(spec, path)}.hasValue()`;
const valueOf =
  (path: string, fallback: string): Term =>
  (spec) =>
    `${optional(spec, path)}.orValue(${fallback})`;
const say = (text: string, ...values: string[]): string => `${JSON.stringify(text)}.format([${values.join(', ')}])`;

const replicas = valueOf('replicas', '1');
const stacked: Term = (spec) => `(!has(${spec}.etcdClusterRef) && !${isSet(spec, EXTERNAL)})`;

/** `culprit` is the value at fault: one that is already stored is let through. */
function forbid(path: string, broken: Term, culprit: Term | undefined, messageExpression: string): CelRule {
  const old = 'oldSelf.value()';
  const same = culprit ? ` && ${culprit('self')} == ${culprit(old)}` : '';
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
    messageExpression: say(`can't change from '%s' to '%s'. ${advice}`, value('oldSelf'), value('self')),
  };
}

function odd(applies: Term): CelRule {
  const count = replicas('self');
  const message = say(
    '%d must be odd, since these are etcd members. Use %d or %d.',
    count,
    `${count} - 1`,
    `${count} + 1`,
  );
  return forbid('replicas', (spec) => `${applies(spec)} && ${replicas(spec)} % 2 == 0`, replicas, message);
}

/** Spelt out, because the API server's cost estimate forgets a string's length behind `orValue`. */
function unchanged(path: string): string {
  const [now, before] = [isSet('self', path), isSet('oldSelf', path)];
  return `${now} ? ${before} && self.${path} == oldSelf.${path} : !${before}`;
}

function ownedFlags(path: string, flags: readonly string[]): CelRule {
  const owned = `[${flags.map((flag) => `'${flag}'`).join(', ')}]`;
  const name = "arg.name.replace('_', '-')";
  const found = `${owned}.filter(flag, self.exists(arg, ${name} == flag))`;
  return {
    on: `spec.${path}`,
    rule: `self.all(arg, !(${name} in ${owned}))`,
    messageExpression: say("can't set %s, which Quorate controls. Remove it.", found),
  };
}

export const CONTROL_PLANE_RULES: CelRule[] = [
  odd(stacked),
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
    say(
      "0 removes a member first, which stacked etcd can't afford with replicas: %d. Use 1, or at least 3 replicas.",
      replicas('self'),
    ),
  ),
  forbid(
    `${CONFIGURATION}.etcd.local`,
    (spec) => `!${stacked(spec)} && ${isSet(spec, `${CONFIGURATION}.etcd.local`)}`,
    undefined,
    JSON.stringify('is only for stacked etcd, and this control plane has external etcd. Remove it.'),
  ),
  {
    on: `spec.${EXTERNAL}.endpoints`,
    rule: "self.all(url, !url.startsWith('http://'))",
    messageExpression: JSON.stringify(
      'has an http:// URL, which kubeadm refuses. Serve etcd over TLS, and use https://.',
    ),
  },
  immutable(
    `${CONFIGURATION}.etcd`,
    (spec) => `(${stacked(spec)} ? 'stacked' : 'external')`,
    'The data would be left behind. Undo the change, or create a new cluster.',
  ),
  immutable(
    `${CONFIGURATION}.controlPlaneEndpoint`,
    valueOf(`${CONFIGURATION}.controlPlaneEndpoint`, "''"),
    'Undo the change, and add a further name to apiServer.certSANs instead.',
    unchanged(`${CONFIGURATION}.controlPlaneEndpoint`),
  ),
  ownedFlags(`${CONFIGURATION}.apiServer.extraArgs`, API_SERVER_OWNED_FLAGS),
  ownedFlags(`${CONFIGURATION}.etcd.local.extraArgs`, STACKED_ETCD_OWNED_FLAGS),
];

export const ETCD_CLUSTER_RULES: CelRule[] = [
  odd(() => 'true'),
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
];

export const RESTORE_RULES: CelRule[] = [
  {
    on: 'spec',
    rule: 'self == oldSelf',
    messageExpression: JSON.stringify("can't change. Delete this EtcdRestore, and create another."),
  },
  {
    on: 'spec.from',
    rule: 'has(self.backup) != has(self.member)',
    messageExpression: JSON.stringify('must name either a backup or a member.'),
  },
];
