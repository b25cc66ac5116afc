import { createHash, randomUUID } from 'node:crypto';

/** What kubeadm and a kubelet put in real objects, so that Quorate has as much to receive and parse as it would there. */

const digest = (text) => createHash('sha256').update(text).digest('hex');
const several = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** The numbers of flags and of host paths in kubeadm's manifests. */
const SHAPES = {
  etcd: { flags: 20, volumes: 2 },
  'kube-apiserver': { flags: 27, volumes: 5 },
  'kube-controller-manager': { flags: 15, volumes: 7 },
  'kube-scheduler': { flags: 5, volumes: 1 },
  'kube-proxy': { flags: 2, volumes: 3 },
  coredns: { flags: 2, volumes: 1 },
};
const IMAGES_ON_A_NODE = 20;

function podSpec({ containers: [container], ...spec }) {
  const { flags, volumes } = SHAPES[container.name];
  const probe = (path) => ({
    httpGet: { host: '127.0.0.1', path, port: 6443, scheme: 'HTTPS' },
    initialDelaySeconds: 10,
    timeoutSeconds: 15,
    periodSeconds: 10,
    successThreshold: 1,
    failureThreshold: 8,
  });
  const whole = {
    ...container,
    command: [container.name, ...several(flags, (n) => `--flag-number-${n}=/etc/kubernetes/pki/file-${n}.crt`)],
    resources: { requests: { cpu: '250m' } },
    volumeMounts: several(volumes, (n) => ({ name: `host-path-${n}`, readOnly: true, mountPath: `/etc/path-${n}` })),
    livenessProbe: probe('/livez'),
    readinessProbe: probe('/readyz'),
    startupProbe: probe('/livez'),
    terminationMessagePath: '/dev/termination-log',
    terminationMessagePolicy: 'File',
    imagePullPolicy: 'IfNotPresent',
  };
  return {
    ...spec,
    containers: [whole],
    volumes: several(volumes, (n) => ({
      name: `host-path-${n}`,
      hostPath: { path: `/etc/path-${n}`, type: 'DirectoryOrCreate' },
    })),
    restartPolicy: 'Always',
    terminationGracePeriodSeconds: 30,
    dnsPolicy: 'ClusterFirst',
    securityContext: { seccompProfile: { type: 'RuntimeDefault' } },
    schedulerName: 'default-scheduler',
    tolerations: [{ operator: 'Exists', effect: 'NoExecute' }],
    priorityClassName: 'system-node-critical',
  };
}

const addOn = ({ spec }) => ({ spec: { ...spec, template: { ...spec.template, spec: podSpec(spec.template.spec) } } });

const ADDITIONS = {
  DaemonSet: addOn,
  Deployment: addOn,
  Pod: ({ spec, status }) => ({
    spec: podSpec(spec),
    status: {
      ...status,
      qosClass: 'Burstable',
      conditions: [
        ...status.conditions,
        ...['PodReadyToStartContainers', 'Initialized', 'PodScheduled'].map((type) => ({
          ...status.conditions[0],
          type,
        })),
      ],
      containerStatuses: status.containerStatuses.map((container) => ({
        ...container,
        imageID: `${container.image}@sha256:${digest(container.name)}`,
        containerID: `containerd://${digest(spec.nodeName)}`,
      })),
    },
  }),
  Node({ status }) {
    const capacity = { cpu: '4', 'ephemeral-storage': '81106868Ki', memory: '16369292Ki', pods: '110' };
    const ids = { machineID: randomUUID(), systemUUID: randomUUID(), bootID: randomUUID() };
    return {
      status: {
        ...status,
        capacity,
        allocatable: capacity,
        nodeInfo: { ...status.nodeInfo, ...ids, architecture: 'amd64', containerRuntimeVersion: 'containerd://2.1.4' },
        conditions: status.conditions.map((condition) => ({
          ...condition,
          lastHeartbeatTime: condition.lastTransitionTime,
          message: `kubelet is posting its ${condition.type} status`,
        })),
        images: several(IMAGES_ON_A_NODE, (n) => ({
          names: [`example.com/system/image-${n}@sha256:${digest(`${n}`)}`, `example.com/system/image-${n}:v1.2.3`],
          sizeBytes: 20_000_000 + n,
        })),
      },
    };
  },
};

/** Server-side apply's record of who set which field. Only lists whose items have a key are gone into. */
function fieldsOf(value) {
  if (typeof value !== 'object' || value === null) return {};
  const entries = Array.isArray(value)
    ? value.flatMap((item) => {
        const key = ['mountPath', 'name', 'type', 'uid'].find((each) => item[each] !== undefined);
        return key ? [[`k:${JSON.stringify({ [key]: item[key] })}`, { '.': {}, ...fieldsOf(item) }]] : [];
      })
    : Object.entries(value).map(([key, field]) => [`f:${key}`, fieldsOf(field)]);
  return Object.fromEntries(entries);
}

/** A patch that gives an object the size of a real one. */
export function toRealSize(object) {
  const additions = ADDITIONS[object.kind]?.(object);
  const { apiVersion, kind: _, metadata, ...rest } = { ...object, ...additions };
  const { labels, annotations, ownerReferences, creationTimestamp: time } = metadata;
  const fieldsV1 = fieldsOf({ metadata: { labels, annotations, ownerReferences }, ...rest });
  const managedFields = [
    { manager: 'kubelet', operation: 'Update', apiVersion, time, fieldsType: 'FieldsV1', fieldsV1 },
  ];
  return { ...additions, metadata: { managedFields } };
}
