import { expect, test } from 'vitest';
import { Objects } from '../../../tools/doctor/objects.ts';
import { checkProviders } from '../../../tools/doctor/provider-needs.ts';

const apiGroup = 'infrastructure.cluster.x-k8s.io';
const metadata = { namespace: 'default', name: 'demo' };
const reference = (kind) => ({ apiGroup, kind, ...metadata });
const object = (kind, spec) => ({ apiVersion: `${apiGroup}/v1beta2`, kind, metadata, spec });

/** The findings for a running cluster. Its objects are in a file, unless they count as `stored`. */
async function findings(owner, [cluster, template], { stored = false, setup: more = {} } = {}) {
  const kube = { list: async () => [] };
  const all = new Objects(kube, [cluster, template]);
  const objects = stored ? Object.assign(new Objects(kube, []), { find: (each) => all.find(each) }) : all;
  const setup = {
    live: { etcdCluster: { status: { clusterID: 'a' } } },
    controlPlane: {},
    infrastructure: reference(cluster.kind),
    pools: [{ owner: { ...owner, metadata }, template: reference(template.kind) }],
    ...more,
  };
  return (await checkProviders(kube, objects, setup)).map(({ result, message }) => `${result}: ${message}`);
}

test.each([
  [[], false, ['warning']],
  [['192.0.2.0/24'], false, ['unchecked']],
  [['0.0.0.0/0'], false, ['passed']],
  [[], true, []],
])("a running AWS cluster's workers, with rules for %j (stored: %s)", async (ranges, stored, expected) => {
  const sources = [{ sourceSecurityGroupRoles: ['node'] }, ...ranges.map((range) => ({ cidrBlocks: [range] }))];
  const rules = sources.map((source) => ({ protocol: 'tcp', fromPort: 2379, toPort: 2380, ...source }));
  const objects = [
    object('AWSCluster', { network: { additionalNodeIngressRules: rules } }),
    object('AWSMachineTemplate', { template: { spec: {} } }),
  ];
  const lines = await findings({ kind: 'EtcdCluster', spec: {} }, objects, { stored });
  expect(lines[0]).toMatch(/^passed: .*API servers on port 2379/);
  expect(lines.filter((line) => line.includes("Quorate's workers")).map((line) => line.split(':')[0])).toEqual(
    expected,
  );
});

test.each([
  ['Stable', {}, 0],
  ['Stable', undefined, 2],
  ['Direct', {}, 2],
])(
  'a new AWS cluster in %s mode with the control plane %j has %d needs of the workers',
  async (endpointMode, controlPlane, count) => {
    const etcdCluster = {
      kind: 'EtcdCluster',
      spec: { endpointMode, machineTemplate: { spec: { version: 'v1.34.3' } } },
    };
    const objects = [object('AWSCluster', {}), object('AWSMachineTemplate', { template: { spec: {} } })];
    const lines = await findings(etcdCluster, objects, { setup: { live: {}, controlPlane, etcdCluster } });
    expect(lines.filter((line) => line.includes("Quorate's workers"))).toHaveLength(count);
  },
);

const users = [{ name: 'admin' }];

test.each([
  ['EtcdCluster', { bootstrap: { users } }, {}, [/EtcdCluster demo has `spec.bootstrap.users`\.$/]],
  [
    'ControlPlane',
    { kubeadmConfigSpec: { bootCommands: ['a'], mounts: [['a']] } },
    {},
    [/bootCommands` and .*mounts`/],
  ],
  ['ControlPlane', { kubeadmConfigSpec: { users: [], preKubeadmCommands: ['a'] } }, {}, []],
  ['ControlPlane', { kubeadmConfigSpec: { users, format: 'ignition' } }, {}, []],
  ['ControlPlane', { kubeadmConfigSpec: { users } }, { backend: { inMemory: {} } }, []],
])('the Docker provider, for the %s %j on machines with %j', async (kind, spec, machine, expected) => {
  const objects = [object('DevCluster', {}), object('DevMachineTemplate', { template: { spec: machine } })];
  const failures = (await findings({ kind, spec }, objects)).filter((line) => line.startsWith('failed'));
  expect(failures).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
});
