// Values that compress as the objects of a Kubernetes cluster do: mostly shared structure, with some random parts.
import { randomBytes, randomInt, randomUUID } from 'node:crypto';

/** How far both sides put the revision forward in a restore. */
export const BUMP = 1e9;

const hex = (bytes) => randomBytes(bytes).toString('hex');
const time = () => new Date(1.7e12 + 1000 * randomInt(3e7)).toISOString().replace('.000', '');
const address = () => `10.${randomInt(256)}.${randomInt(256)}.${randomInt(256)}`;

/** Which fields a manager owns. The API server keeps this in every object. */
const fieldsOf = (value) =>
  typeof value === 'object'
    ? Object.fromEntries(Object.entries(value).map(([name, inner]) => [`f:${name}`, fieldsOf(inner)]))
    : {};

function object(kind, namespace, name, content) {
  const labels = { 'app.kubernetes.io/name': name.slice(0, -11), 'pod-template-hash': hex(5) };
  const managedFields = [{ manager: 'controller', operation: 'Update', time: time(), fieldsV1: fieldsOf(content) }];
  const metadata = { name, namespace, uid: randomUUID(), creationTimestamp: time(), labels, managedFields };
  return JSON.stringify({ apiVersion: 'v1', kind, metadata, ...content });
}

function pod(app) {
  const containers = [app, 'proxy'].map((name) => ({
    name,
    image: `registry.example/${name}:1.${randomInt(40)}.${randomInt(9)}`,
    env: Array.from({ length: 8 }, (_, index) => ({ name: `SETTING_${index}`, value: `${app}-${randomInt(1000)}` })),
    resources: { requests: { cpu: `${randomInt(1, 20)}00m`, memory: `${64 * randomInt(1, 32)}Mi` } },
    readinessProbe: { httpGet: { path: '/readyz', port: 8080, scheme: 'HTTP' }, periodSeconds: 10 },
    volumeMounts: [{ name: `kube-api-access-${hex(3)}`, mountPath: '/var/run/secrets/kubernetes.io/serviceaccount' }],
    terminationMessagePath: '/dev/termination-log',
  }));
  const types = ['PodReadyToStartContainers', 'Initialized', 'Ready', 'ContainersReady', 'PodScheduled'];
  const status = {
    phase: 'Running',
    hostIP: address(),
    podIP: address(),
    conditions: types.map((type) => ({ type, status: 'True', lastTransitionTime: time() })),
    containerStatuses: containers.map(({ name, image }) => ({
      name,
      image,
      imageID: `${image}@sha256:${hex(32)}`,
      containerID: `containerd://${hex(32)}`,
      state: { running: { startedAt: time() } },
    })),
  };
  return { spec: { containers, nodeName: `node-${randomInt(5000)}`, restartPolicy: 'Always' }, status };
}

/** A key and its value. One in ten is a Secret, whose content hardly compresses. */
export function randomEntry() {
  const [namespace, app] = [`team-${randomInt(200)}`, `service-${randomInt(2000)}`];
  const name = `${app}-${hex(5)}`;
  if (randomInt(10) > 0) return [`/registry/pods/${namespace}/${name}`, object('Pod', namespace, name, pod(app))];
  const data = { 'tls.crt': randomBytes(1500).toString('base64'), 'tls.key': randomBytes(1200).toString('base64') };
  return [`/registry/secrets/${namespace}/${name}`, object('Secret', namespace, name, { data })];
}
