import { expect, test } from 'vitest';
import { requireLocalKubelets } from '../../../functions/features/rotation/workload.ts';
import { describeSecrets } from '../../../functions/observe/secrets.ts';
import { renderKubeConfig } from '../../../lib/kube/config.ts';
import { withEncodedData } from '../../../lib/kube/objects.ts';

test.each([
  ['v1.30.9', undefined, 'RotationBlocked'],
  ['v1.31.0', undefined, undefined],
  ['v1.34.3', false, 'RotationBlocked'],
  ['v1.36.0', undefined, undefined],
])("on %s with the gate for local kubelets %s, the cluster's CA gets the wait %s", (version, gate, reason) => {
  const featureGates = gate === undefined ? {} : { ControlPlaneKubeletLocalMode: gate };
  const spec = { version, kubeadmConfigSpec: { clusterConfiguration: { featureGates } } };
  const world = { controlPlane: { kind: 'ControlPlane', spec }, machines: { controlPlane: [{}] } };
  expect(requireLocalKubelets(world, { key: 'ca', move: 'begin' })?.wait).toBe(reason);
  expect(requireLocalKubelets(world, { key: 'sa', move: 'begin' })).toBeUndefined();
});

const tokenOf = (claims) => `header.${Buffer.from(JSON.stringify(claims)).toString('base64url')}.signature`;

test.each([
  ["a service account's", tokenOf({ iat: 1700, 'kubernetes.io': {} }), 1_700_000],
  ["an identity provider's", tokenOf({ iat: 1700 }), undefined],
  ['a static', 'opaque', undefined],
])('%s token in a supplied kubeconfig is dated only if the rotation would end it', (_, token, issuedAt) => {
  const parts = { clusterName: 'a', server: 'https://a', caCert: '', userName: 'a', client: { cert: '', key: '' } };
  const value = renderKubeConfig(parts).replace(/client-certificate-data:.*/, `token: ${token}`);
  const kubeconfig = withEncodedData({ metadata: { name: 'a-kubeconfig' }, stringData: { value } });
  const facts = describeSecrets({ kubeconfig }, 'etcd').kubeconfig;
  expect([facts.problem, facts.tokenIssuedAt]).toEqual([undefined, issuedAt]);
});
