import jsonPatch from 'fast-json-patch';
import { describe, expect, test } from 'vitest';
import { mutate, validate } from '../../../functions/admission/admit.ts';
import { parseReview } from '../../../functions/admission/review/admission-review.ts';
import { specEndpoints } from '../../../lib/api/control-plane.ts';
import { KUBEADM_CONTROL_PLANES, PLACEHOLDER_ENDPOINT } from '../../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION, HOLD, LABEL } from '../../../lib/api/names.ts';
import { STABLE_ENDPOINTS } from '../../../lib/etcd/member-list.ts';
import { addedCommand } from '../../../lib/kubeadm/added-commands.ts';
import { forwarderCommand, forwarderFiles } from '../../../lib/kubeadm/etcd-forwarder.ts';
import { envelope, machineOf, NOW, request, seeing } from '../../support/objects/admission.ts';
import { controlPlane, etcdCluster, external, managed } from '../../support/objects/api-objects.ts';

const STABLE = [...STABLE_ENDPOINTS];
const MEMBERS = ['https://10.0.0.2:2379'];
const WAITING = [PLACEHOLDER_ENDPOINT];
const etcd = (spec = {}) => etcdCluster(spec, {}, { endpoints: MEMBERS });
const [stable, direct] = [etcd({ endpointMode: 'Stable' }), etcd()];

function review(object, stored, ...seen) {
  const kind = { group: object.apiVersion.split('/')[0], kind: object.kind };
  return mutate(parseReview(envelope({ ...request(object, stored), kind })), seeing(...seen), NOW);
}

async function admitted(object, stored, ...seen) {
  const { allowed, patch } = await review(object, stored, ...seen);
  expect(allowed).toBe(true);
  return jsonPatch.applyPatch(structuredClone(object), JSON.parse(atob(patch ?? btoa('[]')))).newDocument;
}

test.each([
  ['changes over', STABLE, MEMBERS, stable, STABLE],
  ['follows the members until it has changed over', MEMBERS, ['https://10.0.0.1:2379'], stable, MEMBERS],
  ["does not go back to the members' own addresses", MEMBERS, STABLE, stable, STABLE],
  ['goes back in Direct mode', MEMBERS, STABLE, direct, MEMBERS],
  ['does not get the stable endpoints in Direct mode', STABLE, MEMBERS, direct, MEMBERS],
])('a ControlPlane %s', async (_, written, stored, seen, expected) => {
  const { spec } = await admitted(controlPlane(managed(written)), controlPlane(managed(stored)), seen);
  expect(specEndpoints(spec)).toEqual(expected);
  expect(spec.kubeadmConfigSpec.files).toBeUndefined();
});

const backup = { storage: { s3: { bucket: 'b', credentialsSecretRef: { name: 's3' } }, encryption: 'None' } };

test.each([
  ['a new size', { endpointMode: 'Stable' }, { replicas: 5 }, undefined],
  ['a new version', { endpointMode: 'Stable', version: '3.6.4' }, { version: '3.6.5' }, undefined],
  [
    'a version that waits for a backup',
    { endpointMode: 'Stable', version: '3.6.4', backup },
    { version: '3.6.5' },
    'true',
  ],
  ['a version that Kubernetes may need', { endpointMode: 'Stable', version: '3.5.21' }, { version: '3.5.33' }, 'true'],
  ['a change to Stable', {}, { endpointMode: 'Stable' }, 'true'],
  ['a change to Direct', { endpointMode: 'Stable' }, { endpointMode: 'Direct' }, 'true'],
  ['Direct being spelled out', {}, { endpointMode: 'Direct' }, undefined],
])('whether an EtcdCluster is marked as upgrading for %s', async (_, before, change, expected) => {
  const { metadata } = await admitted(etcd({ ...before, ...change }), etcd(before));
  expect(metadata.annotations?.[ANNOTATION.upgrading]).toBe(expected);
});

test.each([
  ['keeps its version', 'Stable', STABLE, {}, 'v1.33.4', undefined],
  ['gets a new version', 'Stable', STABLE, {}, 'v1.34.3', HOLD],
  ['is held already', 'Stable', STABLE, { [ANNOTATION.paused]: HOLD }, 'v1.33.4', HOLD],
  ['has yet to change to Stable', 'Stable', MEMBERS, {}, 'v1.33.4', HOLD],
  ['is to change to Direct', 'Direct', STABLE, {}, 'v1.33.4', HOLD],
])(
  'whether a ControlPlane that %s is held while etcd is marked as upgrading',
  async (_, endpointMode, endpoints, annotations, version, expected) => {
    const upgrading = etcdCluster(
      { endpointMode },
      { annotations: { [ANNOTATION.upgrading]: 'true' } },
      { endpoints: MEMBERS },
    );
    const stored = controlPlane({ ...managed(endpoints), version: 'v1.33.4' }, { annotations });
    const { metadata } = await admitted(controlPlane({ ...managed(endpoints), version }), stored, upgrading);
    expect(metadata.annotations?.[ANNOTATION.paused]).toBe(expected);
  },
);

describe('a KubeadmControlPlane', () => {
  const { apiVersion, kind } = KUBEADM_CONTROL_PLANES;
  const renewal = addedCommand('example', 'true');
  const own = { files: [{ path: '/etc/motd', content: 'hello' }], preKubeadmCommands: ['true'] };
  const kubeadm = (endpoints, metadata = {}, config = {}) => ({
    ...controlPlane(
      { kubeadmConfigSpec: { ...external(endpoints).kubeadmConfigSpec, ...config } },
      { labels: { [LABEL.usesEtcd]: 'demo' }, ...metadata },
    ),
    apiVersion,
    kind,
  });
  const byQuorate = { annotations: { [ANNOTATION.addedCommands]: renewal } };
  const running = (config = own) => admitted(kubeadm(STABLE, byQuorate, config), kubeadm(WAITING), stable);

  test('gets the forwarder along with the stable endpoints', async () => {
    const { kubeadmConfigSpec } = (await running()).spec;
    expect(kubeadmConfigSpec.files).toEqual([...own.files, ...forwarderFiles('demo-etcd-forwarder')]);
    expect(kubeadmConfigSpec.preKubeadmCommands).toEqual(['true', renewal, forwarderCommand()]);
  });

  test.each([
    ['as it is stored', (stored) => stored, [stable]],
    ['from a manifest without the forwarder', () => kubeadm(WAITING, {}, own), [stable]],
    ['while the EtcdCluster is unreadable', () => kubeadm(WAITING, {}, own), []],
    ['before Quorate has acted on a change to Direct', () => kubeadm(WAITING, {}, own), [direct]],
  ])('stays the same when it is applied %s', async (_, written, seen) => {
    const stored = await running();
    expect(await admitted(written(stored), stored, ...seen)).toEqual(stored);
  });

  test("keeps another release's command, after a move too, until etcd's client files change", async () => {
    const stored = await running();
    const { preKubeadmCommands } = stored.spec.kubeadmConfigSpec;
    preKubeadmCommands[2] = addedCommand('etcd-forwarder', 'as another release wrote it');
    expect(await admitted(kubeadm(WAITING, {}, own), stored, stable)).toEqual(stored);

    const moved = {
      ...stored,
      metadata: { ...stored.metadata, finalizers: ['kubeadm.controlplane.cluster.x-k8s.io'] },
    };
    expect((await admitted(moved, undefined, stable)).spec).toEqual(stored.spec);

    const written = structuredClone(stored);
    written.spec.kubeadmConfigSpec.clusterConfiguration.etcd.external.caFile = '/srv/ca';
    const { kubeadmConfigSpec } = (await admitted(written, stored, stable)).spec;
    expect(kubeadmConfigSpec.preKubeadmCommands).toEqual(['true', renewal, forwarderCommand(kubeadmConfigSpec)]);
  });

  test('loses the forwarder along with the stable endpoints, and is left with no empty list', async () => {
    const stored = await running({});
    const written = structuredClone(stored);
    written.spec.kubeadmConfigSpec.clusterConfiguration.etcd.external.endpoints = MEMBERS;
    const { kubeadmConfigSpec } = (await admitted(written, stored, direct)).spec;
    expect(kubeadmConfigSpec).not.toHaveProperty('files');
    expect(kubeadmConfigSpec.preKubeadmCommands).toEqual([renewal]);
  });

  test('waits for Quorate even if its manifest names the stable endpoints', async () => {
    const { spec } = await admitted(kubeadm(STABLE), kubeadm(WAITING), stable);
    expect(specEndpoints(spec)).toEqual(WAITING);
  });

  test('keeps its label while it has the stable endpoints', async () => {
    const { status } = await review(kubeadm(STABLE, { labels: {} }), kubeadm(STABLE), stable);
    expect(status.message).toContain('spec.endpointMode to Direct');
  });

  test('gets its label back only for an EtcdCluster that has adopted its etcd', async () => {
    const write = [kubeadm(STABLE), kubeadm(STABLE, { labels: { [LABEL.clusterName]: 'demo' } })];
    const adopting = etcd({ endpointMode: 'Stable', adopt: { authoritySecretRef: { name: 'ca' } } });
    expect((await review(...write, adopting)).allowed).toBe(true);
    expect((await review(...write, stable)).status.message).toContain('leave its data behind');
  });
});

test.each([
  [etcd({ endpointMode: 'Stable', memberNetwork: 'fd00::/64' }), undefined, 'needs members with IPv4 addresses'],
  [controlPlane(external(STABLE)), controlPlane(managed(STABLE)), 'spec.endpointMode to Direct'],
])('refusal %#', async (written, stored, message) => {
  expect((await validate(request(written, stored), seeing(), NOW)).status.message).toContain(message);
});

test.each([
  [{ endpointMode: 'Stable' }, { version: '3.6.9' }, ['This change replaces 1 etcd machine.']],
  [{}, { endpointMode: 'Stable' }, ['The change of endpointMode replaces 1 control-plane machine.']],
])('an EtcdCluster with %j warns about %j', async (before, change, expected) => {
  const stored = etcd({ version: '3.6.5', ...before });
  const server = machineOf(controlPlane(), 1, { annotations: { [ANNOTATION.etcdEndpoints]: MEMBERS.join() } });
  const written = { ...stored, spec: { ...stored.spec, ...change } };
  const { warnings } = await validate(request(written, stored), seeing(machineOf(stored, 2), server), NOW);
  expect(warnings).toEqual(expected);
});
