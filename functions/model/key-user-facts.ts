/** What depends on a cluster's keys, besides the machines that Quorate manages. */

export interface KeyUser {
  name: string;
  createdAt: number;
}

export interface ControlPlanePod extends KeyUser {
  uid?: string;
  ready: boolean;
  deleting: boolean;
}

/** It is read only while a rotation waits for the workload. A Pod's or a Secret's name is `namespace/name`. */
export interface KeyUsers {
  /** The worker Machines, and as `Node/name` the worker nodes that have none. */
  workers: KeyUser[];
  /** Static Pods, which have no token, and Pods that have ended are left out. */
  pods: KeyUser[];
  /** Those of `pods` that are on control-plane nodes. */
  controlPlanePods: ControlPlanePod[];
  tokenSecrets: KeyUser[];
  /** The workers' KubeadmConfigs that pin CAs. `machine` is the Machine that owns one, if a MachinePool does not. */
  pinningConfigs: { name: string; machine?: string; hashes: string[] }[];
  /** The namespaces whose `kube-root-ca.crt` has only one of the two CAs. */
  namespacesBehind: string[];
}
