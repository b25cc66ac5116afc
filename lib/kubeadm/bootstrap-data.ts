import type { Cluster } from '../api/cluster-api.ts';
import { CERTIFICATES_DIR, ETCD_CLIENT_FILES, type KubeadmConfigSpec } from '../api/kubeadm-config.ts';
import { cloudConfigSections } from '../bootstrap/cloud-config.ts';
import { CLOUD_CONFIG_HEADER, REPORT_SUCCESS, SUCCESS_FILE } from '../bootstrap/document.ts';
import { renderAdditions, renderIgnition, type FirstBootUnit } from '../bootstrap/ignition/render.ts';
import { rootFile, userFile, type BootstrapData, type ConfigFile, type MachineConfig } from '../bootstrap/model.ts';
import type { SnapshotRestore } from '../bootstrap/snapshot-restore.ts';
import type { KeyPair } from '../pki/certificates.ts';
import { prune } from '../kube/prune.ts';
import { userErrorOf } from '../process/errors.ts';
import { applyConfiguration } from './cluster-configuration.ts';
import { finishInitFile, keepExistingData } from './existing-data.ts';
import { formatFor, toYaml, type Fields } from './format.ts';
import { discoveryKubeconfig, duration, initConfiguration, joinConfiguration } from './node-configuration.ts';
import { restoreFile, restoreFirst } from './restore-stacked.ts';

export interface KubeadmMachineInput {
  /** With `contentFrom` and `passwdFrom` already resolved. */
  spec: KubeadmConfigSpec;
  version: string;
  /** `endpoint` is `host:port`. */
  cluster: { name: string; endpoint: string; network?: NonNullable<Cluster['spec']>['clusterNetwork'] };
  certificates: {
    ca: KeyPair;
    proxy: KeyPair;
    /** Its `cert` is the public key. */
    serviceAccount: KeyPair;
    /** Absent only if the control-plane machines create etcd's CA themselves. */
    etcdCaCert?: string;
    /** For stacked etcd, where each machine signs its own certificates. */
    etcdCaKey?: string;
    /** For external etcd. */
    etcdClient?: KeyPair;
  };
  /** With `restore`, the machine first fills its stacked etcd from a backup. */
  start:
    | { kind: 'init'; onExistingData?: boolean; restore?: SnapshotRestore }
    | { kind: 'join'; token: string; asWorker?: boolean };
}

const CONFIG_FILES = { init: '/run/kubeadm/kubeadm.yaml', join: '/run/kubeadm/kubeadm-join-config.yaml' };
// Users' commands and drop-ins, and the Docker provider, rely on the names that the bootstrap provider uses.
const IGNITION_CONFIG_FILE = '/etc/kubeadm.yml';
const KUBEADM_UNIT: FirstBootUnit = {
  name: 'kubeadm.service',
  description: 'kubeadm',
  script: '/etc/kubeadm.sh',
  whileExists: IGNITION_CONFIG_FILE,
  ordering: ['After=network.target'],
};

/** Where a machine has the file for kubeadm's `--config`. */
export const kubeadmConfigFile = ({ format }: KubeadmConfigSpec, start: 'init' | 'join'): string =>
  format === 'ignition' ? IGNITION_CONFIG_FILE : CONFIG_FILES[start];

/**
 * A kubeadm machine's bootstrap data, in the shape that Cluster API's kubeadm bootstrap provider gives it, so that one
 * spec means the same whoever renders it.
 */
export function renderKubeadmBootstrapData(input: KubeadmMachineInput): BootstrapData {
  const { format = 'cloud-config' } = input.spec;
  return { format, value: format === 'ignition' ? renderKubeadmIgnition(input) : renderKubeadmCloudConfig(input) };
}

/** Quorate's webhook does not check a KubeadmControlPlane's spec, and Cluster API accepts more than Quorate can render. */
export function whyNotRenderable({ format, ignition }: KubeadmConfigSpec = {}): string | undefined {
  const problem = format === 'ignition' ? userErrorOf(() => renderAdditions(ignition)) : undefined;
  return problem && `Quorate can't render ignition.containerLinuxConfig.additionalConfig: ${problem}.`;
}

/** All of it is a Jinja template, and a failed command stops nothing. */
export function renderKubeadmCloudConfig(input: KubeadmMachineInput): string {
  const config = machineConfig(input, CONFIG_FILES[input.start.kind], (kubeadm) => [
    `${kubeadm} && echo success > ${SUCCESS_FILE}`,
  ]);
  config.files.push(rootFile('/run/cluster-api/placeholder', '0640', 'Makes the directory for the success file.\n'));
  return `${CLOUD_CONFIG_HEADER}${toYaml(prune(cloudConfigSections(config)))}`;
}

/** A failed command ends the script. Until kubeadm has succeeded, the script runs again at the next boot. */
function renderKubeadmIgnition(input: KubeadmMachineInput): string {
  const config = machineConfig(input, IGNITION_CONFIG_FILE, (kubeadm) => [
    `${kubeadm} || exit`,
    REPORT_SUCCESS,
    `mv ${IGNITION_CONFIG_FILE} /tmp/`,
  ]);
  return renderIgnition(config, KUBEADM_UNIT, input.spec.ignition);
}

function machineConfig(
  input: KubeadmMachineInput,
  configFile: string,
  run: (kubeadm: string) => string[],
): MachineConfig {
  const { spec, cluster, certificates, start } = input;
  const discovery = start.kind === 'join' && discoveryKubeconfig(spec, { ...cluster, caCert: certificates.ca.cert });
  const verbosity = spec.verbosity === undefined ? '' : ` --v ${spec.verbosity}`;
  const restore = start.kind === 'init' ? start.restore : undefined;
  const onExistingData = start.kind === 'init' && (start.onExistingData || restore);
  const keep = onExistingData ? keepExistingData(configFile, spec.initConfiguration?.skipPhases) : '';
  return {
    files: [
      ...certificateFiles(input),
      ...(spec.files ?? []).map(userFile),
      ...(discovery ? [rootFile(discovery.path, '0640', discovery.content)] : []),
      // Cluster API's Docker provider refuses the file unless the first document has a separator too.
      rootFile(configFile, '0640', ['', ...kubeadmDocuments(input).map(toYaml)].join('---\n')),
      ...(onExistingData && !restore ? [finishInitFile(configFile)] : []),
      ...(restore ? [restoreFile(configFile, spec, restore)] : []),
    ],
    bootCommands: spec.bootCommands,
    commands: [
      ...(spec.preKubeadmCommands ?? []),
      ...run(
        `${restore ? restoreFirst(configFile) : ''}kubeadm ${start.kind} --config ${configFile}${verbosity}${keep}`,
      ),
      ...(spec.postKubeadmCommands ?? []),
    ],
    host: spec,
  };
}

function certificateFiles({ spec, certificates, start }: KubeadmMachineInput): ConfigFile[] {
  if (start.kind === 'join' && start.asWorker) return [];
  const { certificatesDir: directory = CERTIFICATES_DIR, etcd: { external } = {} } = spec.clusterConfiguration ?? {};
  const etcd = { ...ETCD_CLIENT_FILES, ...prune(external) };
  const pair = (certPath: string, keyPath: string, { cert, key }: Partial<KeyPair> = {}): ConfigFile[] => [
    ...(cert ? [rootFile(certPath, '0640', cert)] : []),
    ...(key ? [rootFile(keyPath, '0600', key)] : []),
  ];
  return [
    ...pair(`${directory}/ca.crt`, `${directory}/ca.key`, certificates.ca),
    ...pair(external ? etcd.caFile : `${directory}/etcd/ca.crt`, `${directory}/etcd/ca.key`, {
      cert: certificates.etcdCaCert,
      key: certificates.etcdCaKey,
    }),
    ...pair(`${directory}/front-proxy-ca.crt`, `${directory}/front-proxy-ca.key`, certificates.proxy),
    ...pair(`${directory}/sa.pub`, `${directory}/sa.key`, certificates.serviceAccount),
    ...pair(etcd.certFile, etcd.keyFile, certificates.etcdClient),
  ];
}

function kubeadmDocuments(input: KubeadmMachineInput): Fields[] {
  const { spec, version, cluster, certificates, start } = input;
  const format = formatFor(version);
  if (start.kind === 'init') return [clusterConfiguration(input), initConfiguration(format, spec)];
  const discovery = { endpoint: cluster.endpoint, token: start.token, caCert: certificates.ca.cert };
  return [{ ...joinConfiguration(format, spec, discovery), ...(start.asWorker && { controlPlane: undefined }) }];
}

function clusterConfiguration({ spec, version, cluster }: KubeadmMachineInput): Fields {
  const { clusterConfiguration: configuration = {} } = spec;
  const base = prune({
    apiVersion: formatFor(version),
    kind: 'ClusterConfiguration',
    clusterName: cluster.name,
    controlPlaneEndpoint: configuration.controlPlaneEndpoint ?? cluster.endpoint,
    networking: {
      dnsDomain: cluster.network?.serviceDomain,
      serviceSubnet: cluster.network?.services?.cidrBlocks?.join(',') || undefined,
      podSubnet: cluster.network?.pods?.cidrBlocks?.join(',') || undefined,
    },
    // v1beta3 keeps this deadline here. For v1beta4 the conversion removes it.
    apiServer: {
      timeoutForControlPlane: duration(spec.initConfiguration?.timeouts?.controlPlaneComponentHealthCheckSeconds),
    },
  });
  return applyConfiguration(base, { version, configuration });
}
