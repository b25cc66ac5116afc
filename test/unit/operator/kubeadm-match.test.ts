import { expect, test } from 'vitest';
import { matchesKubeadmConfig } from '../../../functions/kubeadm/match.ts';
import { addedCommand } from '../../../lib/kubeadm/added-commands.ts';
import { controlPlane } from '../../support/objects/api-objects.ts';

const kubelet = (value) => ({ nodeRegistration: { kubeletExtraArgs: [{ name: 'v', value }] } });
const shared = { preKubeadmCommands: ['true'], clusterConfiguration: { apiServer: { certSANs: ['api.example'] } } };
const { spec } = controlPlane({
  version: 'v1.34.3',
  kubeadmConfigSpec: { ...shared, initConfiguration: kubelet('1'), joinConfiguration: kubelet('2') },
});
const joined = { ...shared, joinConfiguration: { ...kubelet('2'), controlPlane: {} } };
const joinedWith = (more) => ({ ...joined, joinConfiguration: { ...joined.joinConfiguration, ...more } });
const configured = (more) => ({ ...joined, clusterConfiguration: { ...shared.clusterConfiguration, ...more } });

test.each([
  ['a joiner', joined],
  ['the first machine', { ...shared, initConfiguration: kubelet('1') }],
  ['a join token', joinedWith({ discovery: { bootstrapToken: { token: 'abcdef.0123456789abcdef' } } })],
  ["Quorate's own command", { ...joined, preKubeadmCommands: ['true', addedCommand('example', 'true')] }],
  ["Cluster API's feature gate", configured({ featureGates: { ControlPlaneKubeletLocalMode: true } })],
  ["the Cluster's endpoint", configured({ controlPlaneEndpoint: '10.0.0.1:6443' })],
  [
    'old defaults',
    {
      ...joinedWith({ nodeRegistration: { ...kubelet('2').nodeRegistration, imagePullPolicy: 'IfNotPresent' } }),
      format: 'cloud-config',
      initConfiguration: { nodeRegistration: { imagePullPolicy: 'IfNotPresent' } },
    },
  ],
])('%s matches the spec', (_, config) => {
  expect(matchesKubeadmConfig(spec, 'v1.34.3', config)).toBe(true);
});

test.each([
  ['another version', joined, 'v1.33.4'],
  ['another kubelet flag', joinedWith(kubelet('1'))],
  ['another command', { ...joined, preKubeadmCommands: ['false'] }],
  ['a missing name', configured({ apiServer: undefined })],
  ['external etcd', configured({ etcd: { external: { endpoints: ['https://10.0.0.1:2379'] } } })],
  ['another format', { ...joined, format: 'ignition' }],
])('%s does not', (_, config, version = 'v1.34.3') => {
  expect(matchesKubeadmConfig(spec, version, config)).toBe(false);
});
