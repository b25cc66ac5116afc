/**
 * What each infrastructure provider needs from those who use it with Quorate, as read in its source. `quorate doctor`
 * reports these needs. The only markup in the texts is backticks.
 */

export interface Need {
  /** `etcd`: only the machines of an EtcdCluster have this need. `all`: those of a ControlPlane have it too. */
  machines: 'etcd' | 'all';
  /** What the provider does, and why that matters. */
  fact: string;
  remedy: string;
  /** How to tell from the management cluster whether the need is met. Without it, only a person can tell. */
  check?:
    | { by: 'awsRules' | 'openStackRules' }
    /** Bootstrap data for cloud-init must have none of these fields. */
    | { by: 'cloudConfig'; refused: string[] }
    /** An older version of the provider works, but less well. */
    | { by: 'version'; minimum: string }
    /** This feature gate must be off, unless the field `unless` is true in the spec of the Cluster's infrastructure. */
    | { by: 'featureGate'; gate: string; unless?: string }
    /** The check of Quorate's rights covers it, or, once etcd runs, that of the routes to the members. */
    | { by: 'rights' | 'routes' }
    /** etcd Machines must get a Kubernetes version: always, or only if their template names no image. */
    | { by: 'machineVersion'; always: boolean };
}

export interface Provider {
  name: string;
  /** The value of the label `cluster.x-k8s.io/provider` on its objects. */
  label: string;
  apiGroup: string;
  /** The kinds of its machine templates. */
  kinds: string[];
  needs: Need[];
}

const apiGroup = 'infrastructure.cluster.x-k8s.io';

const STABLE = "Set the EtcdCluster's `spec.endpointMode` to `Stable`.";

const ownNetwork = (network: string, remedy: string): Need => ({
  machines: 'etcd',
  fact: `By default each cluster gets ${network} of its own, which Quorate's workers can't reach.`,
  remedy: `${STABLE} Or ${remedy}`,
  check: { by: 'routes' },
});

const stableAddress = (remedy: string): Need => ({
  machines: 'etcd',
  fact: "A member's address is in its certificates and in etcd's member list, so it must not change.",
  remedy,
});

const machineVersion = (always: boolean): Need => ({
  machines: 'etcd',
  fact: always
    ? 'A Machine must have a Kubernetes version.'
    : 'A Machine must have a Kubernetes version, unless its template names an image.',
  remedy: 'Create the control plane together with the EtcdCluster, or set `spec.machineTemplate.spec.version`.',
  check: { by: 'machineVersion', always },
});

export const PROVIDERS: readonly Provider[] = [
  {
    name: 'AWS',
    label: 'infrastructure-aws',
    apiGroup,
    kinds: ['AWSMachineTemplate'],
    needs: [
      {
        machines: 'etcd',
        fact: "etcd machines get the security group of worker nodes, in which etcd's ports are closed.",
        remedy:
          "In the AWSCluster's `spec.network.additionalNodeIngressRules`, open TCP 2379 and 2380 to the role `node`, and 2379 to the role `controlplane`. Without stable endpoints, open 2379 to the addresses of Quorate's workers too. Or give the etcd machines such a group in `additionalSecurityGroups`.",
        check: { by: 'awsRules' },
      },
      ownNetwork('a VPC', "peer it with the management cluster's VPC, or put both clusters in one."),
      machineVersion(false),
    ],
  },
  {
    name: 'Azure',
    label: 'infrastructure-azure',
    apiGroup,
    kinds: ['AzureMachineTemplate'],
    needs: [
      ownNetwork(
        'a virtual network',
        "peer it with the management cluster's, and let the workers reach TCP 2379 in the node subnet, where etcd machines are placed.",
      ),
      machineVersion(false),
    ],
  },
  {
    name: 'Docker',
    label: 'infrastructure-docker',
    apiGroup,
    kinds: ['DockerMachineTemplate', 'DevMachineTemplate'],
    needs: [
      {
        machines: 'etcd',
        fact: "Before v1.14, the provider never finishes a machine that has no Node. If its container stops, the provider deletes it with the member's data.",
        remedy: 'Use v1.14 or later.',
        check: { by: 'version', minimum: 'v1.14.0' },
      },
      {
        machines: 'all',
        fact: 'The provider has no cloud-init, and refuses bootstrap data that has `users`, `bootCommands`, `mounts` or `diskSetup`.',
        remedy: 'Leave those fields out, and use files and commands instead.',
        check: { by: 'cloudConfig', refused: ['users', 'bootCommands', 'mounts', 'diskSetup'] },
      },
      machineVersion(true),
    ],
  },
  {
    name: 'Google Cloud',
    label: 'infrastructure-gcp',
    apiGroup,
    kinds: ['GCPMachineTemplate'],
    needs: [
      {
        machines: 'etcd',
        fact: "The provider's firewall rules open etcd's ports only to the cluster's own machines.",
        remedy: `${STABLE} Or give Quorate's workers a route to the cluster's network, and a firewall rule for TCP 2379.`,
        check: { by: 'routes' },
      },
      machineVersion(false),
    ],
  },
  {
    name: 'Hetzner Cloud',
    label: 'infrastructure-hetzner',
    apiGroup,
    kinds: ['HCloudMachineTemplate'],
    needs: [
      {
        machines: 'etcd',
        fact: 'A server can have both a public and a private address, and Quorate prefers the private one.',
        remedy:
          "If the cluster has a private network, set the EtcdCluster's `spec.endpointMode` to `Stable`, give Quorate's workers a route to that network, or choose another in `spec.memberNetwork`.",
        check: { by: 'routes' },
      },
    ],
  },
  {
    name: 'KubeVirt',
    label: 'infrastructure-kubevirt',
    apiGroup,
    kinds: ['KubevirtMachineTemplate'],
    needs: [
      stableAddress('Use a network on which the guest itself holds its address, and keeps it through a restart.'),
    ],
  },
  {
    name: 'Metal3',
    label: 'infrastructure-metal3',
    apiGroup,
    kinds: ['Metal3MachineTemplate'],
    needs: [
      {
        machines: 'etcd',
        fact: 'The provider reports the addresses that a host had when it was inspected, and a member must listen on one of them.',
        remedy:
          'Have the host keep that address, as with a DHCP reservation, and name its network in `spec.memberNetwork`.',
      },
    ],
  },
  {
    name: 'Nutanix',
    label: 'infrastructure-nutanix',
    apiGroup,
    kinds: ['NutanixMachineTemplate'],
    needs: [machineVersion(false)],
  },
  {
    name: 'OpenStack',
    label: 'infrastructure-openstack',
    apiGroup,
    kinds: ['OpenStackMachineTemplate'],
    needs: [
      {
        machines: 'etcd',
        fact: "etcd machines get the managed security group of worker nodes, in which etcd's ports are closed.",
        remedy:
          "In the OpenStackCluster's `spec.managedSecurityGroups.workerNodesSecurityGroupRules`, open TCP 2379 and 2380 to the group `worker`, and 2379 to the group `controlplane`, or set `allowAllInClusterTraffic`. Without stable endpoints, open 2379 to the addresses of Quorate's workers too.",
        check: { by: 'openStackRules' },
      },
      ownNetwork('a network', "route between it and the management cluster's network, or put both clusters in one."),
    ],
  },
  { name: 'Proxmox', label: 'infrastructure-proxmox', apiGroup, kinds: ['ProxmoxMachineTemplate'], needs: [] },
  {
    name: 'Tinkerbell',
    label: 'infrastructure-tinkerbell',
    apiGroup,
    kinds: ['TinkerbellMachineTemplate'],
    needs: [machineVersion(true)],
  },
  {
    name: 'vSphere',
    label: 'infrastructure-vsphere',
    apiGroup,
    kinds: ['VSphereMachineTemplate'],
    needs: [
      {
        machines: 'all',
        fact: 'With the feature gate `NodeAntiAffinity`, the provider creates a VM only for a KubeadmControlPlane or a MachineDeployment.',
        remedy: "Leave that gate off, as it is by default, or set the VSphereCluster's `spec.disableClusterModule`.",
        check: { by: 'featureGate', gate: 'NodeAntiAffinity', unless: 'disableClusterModule' },
      },
      stableAddress('Take the addresses from an IP pool, or have DHCP keep them.'),
    ],
  },
  {
    name: 'vSphere in supervisor mode',
    label: 'infrastructure-vsphere',
    apiGroup: `vmware.${apiGroup}`,
    kinds: ['VSphereMachineTemplate'],
    needs: [
      {
        machines: 'etcd',
        fact: 'With the feature gate `NodeAutoPlacement`, the provider waits to place an etcd machine with the worker nodes, which come only after etcd.',
        remedy: 'Leave that gate off, as it is by default.',
        check: { by: 'featureGate', gate: 'NodeAutoPlacement' },
      },
      {
        machines: 'all',
        fact: "The provider's kinds are in an API group of their own, to which Quorate has no rights by default.",
        remedy: "Add `vmware.infrastructure.cluster.x-k8s.io` to the chart's `rbac.infrastructureGroups`.",
        check: { by: 'rights' },
      },
      machineVersion(true),
    ],
  },
];
