import { ANNOTATION, HOLD, LABEL } from '../../../lib/api/names.ts';
import { explain } from '../../../lib/process/errors.ts';

/** The fields that a support bundle may hold. Any other field is withheld, so a new one can't leak a secret. */

/** `true` keeps a plain value or a list of them, and never an object. */
type Rule = true | Rules | ((value: unknown, messages: boolean) => unknown);
interface Rules {
  [field: string]: Rule;
}

const WITHHELD = '(withheld)';

export function allowed(value: unknown, rule: Rule, messages: boolean): unknown {
  if (Array.isArray(value)) return value.map((item) => allowed(item, rule, messages));
  if (typeof rule === 'function') return rule(value, messages);
  const isObject = typeof value === 'object' && value !== null;
  if (rule === true || !isObject) return rule === true && !isObject ? value : WITHHELD;
  const fields = Object.entries(value).map(([key, child]) => {
    const own = Object.hasOwn(rule, key) ? rule[key] : undefined;
    return [key, own ? allowed(child, own, messages) : WITHHELD];
  });
  return Object.fromEntries(fields);
}

const keep = (names: string): Rules => Object.fromEntries(names.split(/\s+/).map((name) => [name, true]));

/** Omits the other fields altogether, in place of showing their names with a withheld value. */
const only =
  (rules: Rules): Rule =>
  (value, messages) => {
    const known = Object.entries(value ?? {}).filter(([key]) => Object.hasOwn(rules, key));
    return allowed(Object.fromEntries(known), rules, messages);
  };

/** Free text may quote a provider's log or a refused value. */
const message: Rule = (text, messages) => (text === '' ? text : messages ? explain(text) : WITHHELD);
const origins: Rule = (urls) =>
  String(urls)
    .split(',')
    .map((url) => URL.parse(url)?.origin ?? WITHHELD)
    .join();
const presence: Rule = (value) => (value === HOLD ? HOLD : '(set)');

const metadata = only({
  ...keep('name namespace uid generation creationTimestamp deletionTimestamp finalizers'),
  ownerReferences: only(keep('kind name uid controller')),
  labels: only(keep(Object.values(LABEL).join(' '))),
  annotations: only({
    ...Object.fromEntries(Object.values(ANNOTATION).map((name) => [name, presence])),
    ...keep(
      [ANNOTATION.revision, ANNOTATION.rolloutAfter, ANNOTATION.etcdClusterId, ANNOTATION.etcdClientExpiry].join(' '),
    ),
    [ANNOTATION.etcdEndpoints]: origins,
  }),
});

const named = keep('name');
const reference = keep('apiGroup kind name');
const deletion = keep('nodeDrainTimeoutSeconds nodeVolumeDetachTimeoutSeconds nodeDeletionTimeoutSeconds');
const anyStorage = { ...keep('prefix useCloudIdentity'), endpoint: origins, credentialsSecretRef: named };
const storage = {
  s3: { ...keep('region bucket'), ...anyStorage },
  azure: { ...keep('account container'), ...anyStorage },
  gcs: { ...keep('bucket'), ...anyStorage },
  encryptionSecretRef: named,
  ...keep('encryption'),
};
const maintenance = {
  backup: { ...keep('schedule beforeUpgrade keep continuous'), storage },
  defragmentation: keep('enabled minFreePercent minFreeMiB'),
};
const bootstrapConfig = { format: true, files: keep('path permissions'), users: named } as const;
const component = { extraArgs: named };
const common = {
  ...keep('replicas version deletionPolicy'),
  machineTemplate: { spec: { version: true, infrastructureRef: reference, deletion } },
  rollout: { ...keep('after paused'), strategy: { type: true, rollingUpdate: keep('maxSurge') } },
  remediation: keep(
    'enabled unhealthyAfterSeconds bootTimeoutSeconds maxRetry retryPeriodSeconds minHealthyPeriodSeconds',
  ),
} as const;
const request = { generation: true, secretRef: named } as const;
const rotation = { etcd: request, ca: request, proxy: request, sa: request };
const etcdSpec = {
  ...common,
  ...maintenance,
  ...component,
  ...keep('clusterName minReadySeconds dataDir initialBackup'),
  bootstrap: { ...bootstrapConfig, install: keep('sha256') },
  certificates: keep('lifetimeSeconds'),
  rotation,
  adopt: { clusterID: true, endpoints: origins, authoritySecretRef: named },
} as const;

const conditions = { ...keep('type status reason lastTransitionTime observedGeneration'), message };
const initialization = keep('infrastructureProvisioned controlPlaneInitialized bootstrapDataSecretCreated');
const members = keep('id machine endpoint role healthy unknown retiring version failureDomain lag sizeBytes');
const ownerStatus = {
  ...keep(`observedGeneration selector replicas readyReplicas availableReplicas upToDateReplicas
    unhealthyMachines version clusterID endpoints quotaBytes`),
  conditions,
  initialization,
  members,
  etcdMembers: members,
  versions: keep('version replicas'),
  lastBackup: keep('name takenAt'),
  restorable: keep('from until'),
  lastRemediation: keep('machine time retryCount'),
  nextCertificate: keep('name expiresAt'),
  certificates: keep('name expiresAt'),
  rotations: { ...keep('key generation phase waitingFor workloadCutoff'), message },
  recovery: { since: true, choices: keep('member backup time revision loses') },
} as const;

const object = (spec: Rules, status: Rules): Rules => ({ apiVersion: true, kind: true, metadata, spec, status });

const timers: Rule = (all) =>
  Object.fromEntries(
    Object.entries(all ?? {}).map(([key, it]) => [key, allowed(it, keep('state since expiresAt'), false)]),
  );
const recordSection: Rules = {
  ...keep('founder clusterId endpoints initialized noQuorumSince'),
  space: { disarmedAt: true, busy: keep('member since compactTo') },
  restore: { ...keep('name number phase stopsFirst'), source: keep('backup revision bump') },
  timers,
  pending: { ...keep('at firstAt'), step: keep('step machine member') },
  refused: keep('step since'),
  lastRepair: keep('at machine nextMachine retries'),
};

export const FIELDS = {
  cluster: object(
    { paused: true, controlPlaneRef: reference, infrastructureRef: reference, controlPlaneEndpoint: keep('host port') },
    { ...keep('phase observedGeneration'), conditions, initialization, failureDomains: keep('name controlPlane') },
  ),
  etcdCluster: object(etcdSpec, ownerStatus),
  maintenance: object({ ...maintenance, ...keep('clusterName access') }, ownerStatus),
  controlPlane: object(
    {
      ...common,
      etcdClusterRef: named,
      etcdClusterTemplate: { spec: etcdSpec },
      stackedEtcd: { ...maintenance, ...keep('access certificateAuthority initialBackup') },
      kubeconfig: keep('lifetimeSeconds'),
      rotation,
      kubeadmConfigSpec: {
        ...bootstrapConfig,
        clusterConfiguration: {
          apiServer: component,
          controllerManager: component,
          scheduler: component,
          etcd: { local: component, external: { endpoints: origins } },
        },
      },
    },
    ownerStatus,
  ),
  machine: object(
    {
      ...keep('clusterName version failureDomain providerID'),
      infrastructureRef: reference,
      bootstrap: { configRef: reference, dataSecretName: true },
      deletion,
    },
    {
      ...keep('phase observedGeneration'),
      conditions,
      initialization,
      addresses: keep('type address'),
      nodeRef: named,
    },
  ),
  backup: object(
    { ...keep('clusterName member replayTo'), stored: { storage, path: true } },
    {
      ...keep('phase attempts updatedAt takenAt verifiedAt clusterID etcdVersion revision sizeBytes sha256'),
      ...keep('maxRevision maxTime kubernetesVersion storedBytes hasKeys'),
      message,
    },
  ),
  restore: object(
    { ...keep('clusterName replacesClusterID versions'), from: keep('backup member time') },
    { phase: true, message, point: keep('time revision backup'), conditions },
  ),
  record: {
    ...keep('version nextMachine'),
    changeLog: keep('clusterId from revision until'),
    etcd: recordSection,
    controlPlane: recordSection,
  },
  event: only({ ...keep('lastTimestamp type reason machines'), involvedObject: only(keep('kind name')), message }),
} satisfies Record<string, Rule>;
