import type { Condition, KubeObject } from '../kube/objects.ts';
import { resource } from '../kube/resources.ts';
import type { MachineDeletion, MachineTaint, ReadinessGate } from './control-plane.ts';
import type { KubeadmConfigSpec } from './kubeadm-config.ts';

/** The parts of Cluster API's objects (v1beta2) that Quorate reads or writes. */

export interface ContractReference {
  apiGroup: string;
  kind: string;
  name: string;
}

export interface ApiEndpoint {
  host?: string;
  port?: number;
}

export interface Cluster extends KubeObject {
  spec?: {
    paused?: boolean;
    topology?: { version?: string };
    controlPlaneEndpoint?: ApiEndpoint;
    controlPlaneRef?: ContractReference;
    infrastructureRef?: ContractReference;
    clusterNetwork?: {
      apiServerPort?: number;
      serviceDomain?: string;
      services?: { cidrBlocks?: string[] };
      pods?: { cidrBlocks?: string[] };
    };
  };
  status?: {
    phase?: string;
    initialization?: { infrastructureProvisioned?: boolean; controlPlaneInitialized?: boolean };
    failureDomains?: { name: string; controlPlane?: boolean }[];
    conditions?: Condition[];
  };
}

export interface MachineAddress {
  type: 'Hostname' | 'ExternalIP' | 'InternalIP' | 'ExternalDNS' | 'InternalDNS';
  address: string;
}

export interface Machine extends KubeObject {
  spec: {
    clusterName: string;
    bootstrap: { configRef?: ContractReference; dataSecretName?: string };
    infrastructureRef: ContractReference;
    version?: string;
    providerID?: string;
    failureDomain?: string;
    deletion?: MachineDeletion;
    readinessGates?: ReadinessGate[];
    taints?: MachineTaint[];
  };
  status?: {
    phase?: string;
    initialization?: { infrastructureProvisioned?: boolean; bootstrapDataSecretCreated?: boolean };
    addresses?: MachineAddress[];
    nodeRef?: { name: string };
    conditions?: Condition[];
  };
}

export interface KubeadmConfig extends KubeObject {
  spec?: KubeadmConfigSpec;
  status?: { dataSecretName?: string; initialization?: { dataSecretCreated?: boolean }; conditions?: Condition[] };
}

const CORE = 'cluster.x-k8s.io/v1beta2';
/** The condition that a Machine's owner sets on it, to say whether it matches the owner's spec. */
export const UP_TO_DATE = 'UpToDate';
/** The conditions that a control plane sets on its Machines, for each component's static Pod and for the etcd member. */
export const POD_CONDITIONS = {
  'kube-apiserver': 'APIServerPodHealthy',
  'kube-controller-manager': 'ControllerManagerPodHealthy',
  'kube-scheduler': 'SchedulerPodHealthy',
  etcd: 'EtcdPodHealthy',
} as const;
export const MEMBER_CONDITION = 'EtcdMemberHealthy';
export const BOOTSTRAP_GROUP = 'bootstrap.cluster.x-k8s.io';

export const CLUSTERS = resource<Cluster>(CORE, 'Cluster');
export const MACHINES = resource<Machine>(CORE, 'Machine');
export const WORKER_GROUPS = ['MachineDeployment', 'MachineSet', 'MachinePool'].map((kind) => resource(CORE, kind));
export const KUBEADM_CONFIGS = resource<KubeadmConfig>(`${BOOTSTRAP_GROUP}/v1beta2`, 'KubeadmConfig');
