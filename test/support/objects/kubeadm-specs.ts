/** Specs that use every field, and a `kubeadm-config` in the shape that kubeadm uploads. */

export const HOST = {
  files: [
    { path: '/etc/motd', owner: 'root:root', permissions: '0644', content: 'I am {{ ds.meta_data.local_hostname }}\n' },
    { path: '/etc/blob', encoding: 'base64', append: true, content: 'aGk=' },
  ],
  users: [
    {
      name: 'ops',
      gecos: 'Operations',
      groups: 'adm,docker',
      homeDir: '/srv/ops',
      inactive: true,
      shell: '/bin/bash',
      passwd: '$6$salt$hash',
      primaryGroup: 'staff',
      lockPassword: false,
      sudo: 'ALL=(ALL) NOPASSWD:ALL',
      sshAuthorizedKeys: ['ssh-ed25519 AAAA ops'],
    },
  ],
  bootCommands: ['echo early'],
  ntp: { enabled: true, servers: ['ntp.example'] },
  diskSetup: {
    partitions: [{ device: '/dev/sdb', layout: true, overwrite: false, tableType: 'gpt' }],
    filesystems: [
      {
        device: '/dev/sdb',
        filesystem: 'ext4',
        label: 'etcd',
        partition: 'auto',
        overwrite: false,
        replaceFS: 'ntfs',
        extraOpts: ['-F'],
      },
    ],
  },
  mounts: [['LABEL=etcd', '/var/lib/etcd']],
};

const component = {
  extraArgs: [
    { name: 'v', value: '2' },
    { name: 'profiling', value: 'false' },
  ],
  extraVolumes: [{ name: 'logs', hostPath: '/var/log', mountPath: '/logs', readOnly: false, pathType: 'Directory' }],
  extraEnvs: [
    { name: 'GOGC', value: '200' },
    { name: 'HOST_IP', valueFrom: { fieldRef: { fieldPath: 'status.hostIP' } } },
    { name: 'CPUS', valueFrom: { resourceFieldRef: { resource: 'limits.cpu' } } },
  ],
};

export const EXTERNAL = {
  etcd: { external: { endpoints: ['https://192.0.2.21:2379', 'https://192.0.2.22:2379'] } },
  apiServer: { ...component, certSANs: ['API.example', '192.0.2.1'] },
  controllerManager: component,
  scheduler: component,
  imageRepository: 'registry.example',
  featureGates: { RootlessControlPlane: false },
  certificateValidityPeriodDays: 30,
  caCertificateValidityPeriodDays: 3650,
  encryptionAlgorithm: 'ECDSA-P256',
};

export const STACKED = {
  ...EXTERNAL,
  etcd: {
    local: {
      imageRepository: 'registry.example',
      imageTag: '3.6.5-0',
      dataDir: '/srv/etcd',
      extraArgs: [{ name: 'snapshot-count', value: '5000' }],
      extraEnvs: component.extraEnvs,
      serverCertSANs: ['etcd.example'],
      peerCertSANs: ['peer.example'],
    },
  },
};

export const NODE_SETUP = {
  nodeRegistration: {
    name: '{{ ds.meta_data.local_hostname }}',
    criSocket: 'unix:///nowhere/cri.sock',
    taints: [],
    kubeletExtraArgs: [{ name: 'node-ip', value: '{{ ds.meta_data["local-ipv4"] }}' }],
    ignorePreflightErrors: ['Swap'],
    imagePullPolicy: 'Never',
    imagePullSerial: false,
  },
  skipPhases: ['preflight'],
  patches: { directory: '/etc/patches' },
  timeouts: {
    controlPlaneComponentHealthCheckSeconds: 60,
    kubeletHealthCheckSeconds: 60,
    kubernetesAPICallSeconds: 60,
    etcdAPICallSeconds: 60,
    tlsBootstrapSeconds: 60,
    discoverySeconds: 60,
  },
};

export const UPLOADED_V1BETA3 = `apiServer:
  extraArgs:
    audit-log-maxage: "30"
  timeoutForControlPlane: 4m0s
apiVersion: kubeadm.k8s.io/v1beta3
certificatesDir: /etc/kubernetes/pki
clusterName: test
controlPlaneEndpoint: api.example:6443
controllerManager: {}
dns: {}
etcd:
  local:
    dataDir: /var/lib/etcd
imageRepository: registry.k8s.io
kind: ClusterConfiguration
kubernetesVersion: v1.30.2
networking:
  dnsDomain: cluster.local
  serviceSubnet: 10.96.0.0/12
scheduler: {}
`;
