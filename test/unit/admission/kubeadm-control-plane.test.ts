import jsonPatch from 'fast-json-patch';
import { describe, expect, test } from 'vitest';
import { mutate, validate } from '../../../functions/admission/admit.ts';
import { parseReview } from '../../../functions/admission/review/admission-review.ts';
import { specEndpoints } from '../../../lib/api/control-plane.ts';
import { KUBEADM_CONTROL_PLANES, PLACEHOLDER_ENDPOINT } from '../../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION, HOLD, LABEL } from '../../../lib/api/names.ts';
import { addedCommand } from '../../../lib/kubeadm/added-commands.ts';
import { envelope, machineOf, NOW, request, seeing } from '../../support/objects/admission.ts';
import { cluster, controlPlane, etcdCluster, external, machine } from '../../support/objects/api-objects.ts';

const OLD = ['https://10.0.0.1:2379'];
const NEW = ['https://10.0.0.2:2379'];
const WAITING = [PLACEHOLDER_ENDPOINT];
const settled = etcdCluster({}, {}, { endpoints: NEW });
const upgrading = etcdCluster({}, { annotations: { [ANNOTATION.upgrading]: 'true' } }, { endpoints: NEW });
const restoring = etcdCluster({}, { annotations: { [ANNOTATION.restore]: '{}' } }, { endpoints: NEW });

const { apiVersion, kind } = KUBEADM_CONTROL_PLANES;
const kubeadm = (endpoints?, metadata = {}) => ({
  ...controlPlane(endpoints && external(endpoints), { labels: { [LABEL.usesEtcd]: 'demo' }, ...metadata }),
  apiVersion,
  kind,
});
const pausedBy = (value) => ({ annotations: { [ANNOTATION.paused]: value } });
const manual = { annotations: { [ANNOTATION.manualOrchestration]: '' } };
const unlabelled = { labels: {} };

function review(object, stored, etcd) {
  const sent = { ...request(object, stored), kind: { group: 'controlplane.cluster.x-k8s.io', kind } };
  return mutate(parseReview(envelope(sent)), seeing(...(etcd ? [etcd] : [])), NOW);
}

async function admitted(object, stored, etcd) {
  const { allowed, patch } = await review(object, stored, etcd);
  expect(allowed).toBe(true);
  return jsonPatch.applyPatch(structuredClone(object), JSON.parse(atob(patch ?? btoa('[]')))).newDocument;
}

test('one with stacked etcd that got the label past the webhook is left as it is', async () => {
  expect(await admitted(kubeadm(), kubeadm(), settled)).toEqual(kubeadm());
});

describe('a KubeadmControlPlane gets its endpoints and its hold', () => {
  const moved = { finalizers: ['kubeadm.controlplane.cluster.x-k8s.io'] };
  const deleting = { deletionTimestamp: '2030-01-01T00:00:00Z' };
  test.each([
    ['created with only the label', kubeadm(), undefined, undefined, WAITING, HOLD],
    ['created with any placeholder', kubeadm(['https://x:1']), undefined, settled, WAITING, HOLD],
    ['created with the published ones', kubeadm(NEW), undefined, settled, WAITING, HOLD],
    ['created by a move', kubeadm(OLD, moved), undefined, undefined, OLD, undefined],
    ['created for manual orchestration', kubeadm(OLD, manual), undefined, undefined, WAITING, HOLD],
    ['orchestrated by hand while etcd rolls', kubeadm(OLD, manual), kubeadm(OLD), upgrading, OLD, undefined],
    ['created paused', kubeadm(OLD, pausedBy('me')), undefined, undefined, WAITING, 'me'],
    ['unpaused before it has any', kubeadm(WAITING), kubeadm(WAITING, pausedBy('me')), settled, WAITING, HOLD],
    ['given the published ones', kubeadm(NEW), kubeadm(OLD), settled, NEW, undefined],
    ['applied again with its placeholder', kubeadm(WAITING), kubeadm(OLD), settled, OLD, undefined],
    ['written while etcd rolls', kubeadm(NEW), kubeadm(OLD), upgrading, OLD, HOLD],
    ['being deleted while etcd rolls', kubeadm(OLD, deleting), kubeadm(OLD, deleting), upgrading, OLD, undefined],
    ['unpaused in a restore', kubeadm(OLD, manual), kubeadm(OLD, pausedBy('me')), restoring, OLD, HOLD],
    ['being deleted in a restore', kubeadm(OLD, deleting), kubeadm(OLD, deleting), restoring, OLD, undefined],
    ['labelled with the published ones', kubeadm(NEW), kubeadm(NEW, unlabelled), settled, NEW, undefined],
    [
      'unlabelled while held',
      kubeadm(OLD, { ...unlabelled, ...pausedBy(HOLD) }),
      kubeadm(OLD),
      upgrading,
      OLD,
      undefined,
    ],
    ['unlabelled while paused', kubeadm(OLD, { ...unlabelled, ...pausedBy('me') }), kubeadm(OLD), settled, OLD, 'me'],
  ])('%s', async (_, written, stored, etcd, endpoints, pause) => {
    const result = await admitted(written, stored, etcd);
    expect([specEndpoints(result.spec), result.metadata.annotations?.[ANNOTATION.paused]]).toEqual([endpoints, pause]);
    expect(result.spec).not.toHaveProperty('etcdClusterRef');
    expect(await admitted(result, stored, etcd)).toEqual(result);
  });
});

describe("Quorate's commands change only along with the endpoints", () => {
  const [FIRST, SECOND] = ['first', 'second'].map((script) => addedCommand('example', script));
  const having = (endpoints, commands, asked?) => {
    const object = kubeadm(
      endpoints,
      asked === undefined ? {} : { annotations: { [ANNOTATION.addedCommands]: asked } },
    );
    if (commands.length > 0) object.spec.kubeadmConfigSpec.preKubeadmCommands = commands;
    return object;
  };
  const [without, withFirst] = [having(OLD, ['own']), having(OLD, ['own', FIRST], FIRST)];
  test.each([
    ['added with new endpoints', having(NEW, ['own'], FIRST), without, ['own', FIRST], FIRST],
    ['not added without them', having(OLD, ['own'], FIRST), without, ['own'], undefined],
    ['not added with endpoints that are refused', having(WAITING, ['own'], FIRST), without, ['own'], undefined],
    ['replaced with new endpoints', having(NEW, ['own', FIRST], SECOND), withFirst, ['own', SECOND], SECOND],
    ['removed with the earlier endpoints', having(NEW, [FIRST], ''), withFirst, undefined, ''],
    ['kept if a manifest lacks them', having(OLD, ['own']), withFirst, ['own', FIRST], FIRST],
    ['kept if a manifest has others', having(OLD, [SECOND, 'own'], SECOND), withFirst, ['own', FIRST], FIRST],
    ["kept after the user's new ones", having(NEW, ['new']), withFirst, ['new', FIRST], FIRST],
    // The spec has lost them while it had no label, or an earlier webhook let the annotation through.
    ['not added from a stale annotation', having(OLD, ['own'], FIRST), having(OLD, ['own'], FIRST), ['own'], ''],
  ])('%s', async (_, written, stored, commands, annotation) => {
    const result = await admitted(written, stored, settled);
    expect(result.spec.kubeadmConfigSpec.preKubeadmCommands).toEqual(commands);
    expect(result.metadata.annotations?.[ANNOTATION.addedCommands]).toBe(annotation);
    expect(await admitted(result, stored, settled)).toEqual(result);
  });
});

test.each([
  ['with stacked etcd', kubeadm(), kubeadm(undefined, unlabelled), /has stacked etcd/],
  ["with someone else's etcd", kubeadm(NEW), kubeadm(OLD, unlabelled), /leave its data behind/],
  ['with another EtcdCluster', kubeadm(OLD), kubeadm(OLD, { labels: { [LABEL.usesEtcd]: 'x' } }), /another etcd/],
  ['without a name', kubeadm(OLD, { labels: { [LABEL.usesEtcd]: '' } }), undefined, /is empty/],
  [
    'with a placeholder again',
    kubeadm(WAITING, unlabelled),
    kubeadm(OLD),
    /present ones in your manifest: https:..10.0.0.1/,
  ],
])('a KubeadmControlPlane %s cannot change its label', async (_, written, stored, message) => {
  const { allowed, status } = await review(written, stored, settled);
  expect([allowed, status.message]).toEqual([false, expect.stringMatching(message)]);
  expect(status.message).toContain(LABEL.usesEtcd);
});

test('a KubeadmControlPlane cannot lose its label, and with it the hold, in a restore', async () => {
  const { allowed, status } = await review(kubeadm(OLD, unlabelled), kubeadm(OLD), restoring);
  expect([allowed, status.message]).toEqual([false, expect.stringMatching(/Wait for the restore to end/)]);
});

test('the EtcdCluster of a KubeadmControlPlane with machines is deleted only after it', async () => {
  const server = machine('demo');
  server.metadata.ownerReferences = [{ apiVersion, kind, name: 'demo' }];
  const namespace = { kind: 'Namespace', metadata: { name: 'default' } };
  const deletion = (user) =>
    validate(request(undefined, settled), seeing(namespace, cluster('demo'), server, user), NOW);
  expect((await deletion(kubeadm(NEW))).status.message).toMatch(/holds the data of the KubeadmControlPlane demo/);
  expect(await deletion(kubeadm(NEW, { deletionTimestamp: '2030-01-01T00:00:00Z' }))).toEqual({ allowed: true });
});

test.each([
  ['its status', { members: [{ id: '1', endpoint: NEW[0] }] }, []],
  ['its Machines, when status has been wiped', undefined, [{ type: 'InternalIP', address: '10.0.0.2' }]],
])('a KubeadmControlPlane that lost the label still protects an EtcdCluster, by %s', async (_, status, addresses) => {
  const etcd = etcdCluster({}, {}, status);
  const member = { ...machineOf(etcd, 1), status: { addresses } };
  const server = machine('demo');
  server.metadata.ownerReferences = [{ apiVersion, kind, name: 'demo' }];
  const around = [{ kind: 'Namespace', metadata: { name: 'default' } }, cluster('demo'), server, member];
  const deletion = (plane) => validate(request(undefined, etcd), seeing(...around, plane), NOW);
  expect((await deletion(kubeadm(NEW, unlabelled))).status.message).toMatch(/data of the KubeadmControlPlane demo/);
  for (const other of [
    kubeadm(OLD, unlabelled),
    kubeadm(undefined, unlabelled),
    kubeadm(NEW, { ...unlabelled, name: 'other' }),
  ])
    expect(await deletion(other)).toEqual({ allowed: true });
});
