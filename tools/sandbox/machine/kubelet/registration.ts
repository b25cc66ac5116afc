import type { KubeApi } from '../../../../lib/kube/api.ts';
import { findCondition, ownerReference, type KubeObject } from '../../../../lib/kube/objects.ts';
import { NODES, PODS, resource } from '../../../../lib/kube/resources.ts';
import type { MachineRuntime } from '../runtime.ts';
import { ensure } from '../node/admin.ts';
import type { Plan } from '../node/plan.ts';
import { podName, type StaticPod } from './static-pod.ts';

// The operator's own types for these leave out what only a kubelet writes.
const WHOLE_NODES = resource(NODES.apiVersion, NODES.kind);
const WHOLE_PODS = resource(PODS.apiVersion, PODS.kind);
const PRESSURES = ['MemoryPressure', 'DiskPressure', 'PIDPressure'];

export async function registerNode(
  machine: MachineRuntime,
  plan: Plan,
  kube: KubeApi,
  kubeletPort: number,
): Promise<KubeObject> {
  const { nodeName: name } = plan;
  const now = new Date().toISOString();
  const labels = { 'kubernetes.io/hostname': name, 'node-role.kubernetes.io/control-plane': '' };
  const providerID = machine.options.externalCloudProvider ? undefined : machine.options.providerID;
  const spec = { providerID, taints: plan.node.nodeRegistration.taints };
  const status = {
    addresses: [
      { type: 'InternalIP', address: machine.address },
      { type: 'Hostname', address: name },
    ],
    daemonEndpoints: { kubeletEndpoint: { Port: kubeletPort } },
    nodeInfo: { kubeletVersion: plan.cluster.kubernetesVersion, operatingSystem: 'linux' },
    conditions: [
      { type: 'Ready', status: 'True', reason: 'KubeletReady', lastTransitionTime: now },
      // Cluster API calls a Machine ready only once its Node has reported these.
      ...PRESSURES.map((type) => ({ type, status: 'False', reason: `No${type}`, lastTransitionTime: now })),
    ],
  };
  await ensure(kube, WHOLE_NODES, { metadata: { name, labels }, spec });
  // Admission taints a new Node as not ready, and no controller runs here that would lift that.
  await kube.patch(NODES, { name }, { spec });
  return kube.patch(NODES, { name }, { status }, 'status');
}

export async function registerPod(
  machine: MachineRuntime,
  kube: KubeApi,
  node: KubeObject,
  pod: StaticPod,
): Promise<void> {
  const { component, image, args = [], annotations } = pod;
  const nodeName = node.metadata.name;
  const { metadata } = await ensure(kube, WHOLE_PODS, {
    metadata: {
      ...podName(pod, nodeName),
      labels: { component, tier: 'control-plane' },
      annotations: { ...annotations, 'kubernetes.io/config.mirror': component, 'kubernetes.io/config.source': 'file' },
      ownerReferences: [{ ...ownerReference(node), controller: true }],
    },
    spec: { nodeName, hostNetwork: true, containers: [{ name: component, image, command: [component, ...args] }] },
  });
  const status = { phase: 'Running', hostIP: machine.address, podIP: machine.address, ...readiness(pod, true) };
  await kube.patch(PODS, metadata, { status }, 'status');
}

/** Writes only if the Pod says otherwise. */
export async function reportReadiness(kube: KubeApi, nodeName: string, pod: StaticPod, ready: boolean): Promise<void> {
  const mirror = await kube.get(PODS, podName(pod, nodeName));
  if (!mirror || (findCondition(mirror, 'Ready')?.status === 'True') === ready) return;
  // With the version, a write that was stuck in a frozen API server can't land on top of a later one.
  const metadata = { resourceVersion: mirror.metadata.resourceVersion };
  await kube.patch(PODS, mirror.metadata, { metadata, status: readiness(pod, ready) }, 'status');
}

function readiness({ component: name, image, running }: StaticPod, ready: boolean): object {
  const condition = { status: ready ? 'True' : 'False', lastTransitionTime: new Date().toISOString() };
  const state = running?.process.running === false ? { waiting: { reason: 'CrashLoopBackOff' } } : { running: {} };
  return {
    conditions: ['Ready', 'ContainersReady'].map((type) => ({ type, ...condition })),
    containerStatuses: [{ name, image, imageID: '', ready, restartCount: 0, state }],
  };
}
