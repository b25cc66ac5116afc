import { describe, expect, test } from 'vitest';
import { mutate, validate } from '../../../functions/admission/admit.ts';
import { Lookup } from '../../../functions/admission/review/lookup.ts';
import { FINALIZER } from '../../../lib/api/names.ts';
import { blind, NOW, request, seeing } from '../../support/objects/admission.ts';
import { controlPlane, etcdCluster, machineTemplate, managed } from '../../support/objects/api-objects.ts';

const review = (written, stored?, lookup = seeing()) => validate(request(written, stored), lookup, NOW);
const args = (flags) => Object.entries(flags).map(([name, value]) => ({ name, value }));
const kubeadm = (clusterConfiguration) => ({ kubeadmConfigSpec: { clusterConfiguration } });
const embedding = (spec) =>
  controlPlane({ ...managed(), etcdClusterTemplate: { spec: { version: '3.6.5', ...spec } } });
const stacked = (flags, imageTag?) => controlPlane(kubeadm({ etcd: { local: { imageTag, extraArgs: args(flags) } } }));
const marked = (object, metadata) => ({ ...object, metadata: { ...object.metadata, ...metadata } });
const referring = (reference) => ({
  machineTemplate: { spec: { infrastructureRef: { ...machineTemplate.spec.infrastructureRef, ...reference } } },
});

describe.for<[string, Function]>([
  ['spec.extraArgs', (flags, version = '3.6.5') => etcdCluster({ version, extraArgs: args(flags) })],
  [
    'spec.etcdClusterTemplate.spec.extraArgs',
    (flags, version = '3.6.5') => embedding({ version, extraArgs: args(flags) }),
  ],
  [
    'spec.kubeadmConfigSpec.clusterConfiguration.etcd.local.extraArgs',
    (flags, version = '3.6.5') => stacked(flags, `${version}-0`),
  ],
])('%s', ([field, withFlags]) => {
  test.for([
    [{ 'quota-backend-bytes': '8Gi' }, /^"8Gi" is not valid for quota-backend-bytes.*Write "8589934592".$/],
    [{ 'heartbeat-interval': '100ms' }, /^"100ms" is not valid .*without a sign or a unit.$/],
    [{ 'enable-pprof': '' }, /true or false.$/],
    [{ 'auto-compaction-retention': '1d' }, /such as 24h.$/],
    [{ '--snapshot-count': '5' }, /^"--snapshot-count" is not a flag's name.*: "snapshot-count".$/],
  ])('refuses %j', async ([flags, message]) => {
    const { status } = await review(withFlags(flags));
    expect(status.message.replace(`${field}: `, '')).toMatch(message);
  });

  test.for([
    ['quota-backend-byte', '3.6.5', 'Did you mean "quota-backend-bytes"?'],
    ['snapshot_count', '3.6.5', 'Did you mean "snapshot-count"?'],
    ['max-learners', '3.5.32', 'Correct or remove it.'],
    ['experimental-corrupt-check-time', '3.7.0', 'Did you mean "corrupt-check-time"?'],
    ['new-flag', '3.6.99', "Correct or remove it. Quorate knows etcd's flags up to 3.6.14."],
  ])('warns of %s in etcd %s', async ([name, version, remedy]) => {
    expect(await review(withFlags({ [name]: '0' }, version))).toEqual({
      allowed: true,
      warnings: [`${field}: etcd ${version} has no flag "${name}", so new members will not start. ${remedy}`],
    });
  });

  test('says nothing of a good flag, or of a minor version that is newer than the table', async () => {
    expect(await review(withFlags({ 'quota-backend-bytes': '8589934592' }))).toEqual({ allowed: true });
    expect(await review(withFlags({ 'new-flag': '1' }, '3.9.0'))).toEqual({ allowed: true });
  });

  test('warns of a flag that an upgrade takes away, and only then', async () => {
    const [before, after] = ['3.5.32', '3.6.5'].map((version) => withFlags({ 'enable-v2': 'true' }, version));
    expect((await review(after, before)).warnings).toEqual([expect.stringContaining('has no flag "enable-v2"')]);
    expect(await review(withFlags({ 'enable-v2': 'false' }), after)).toEqual({ allowed: true });
  });

  test('lets an object that is stored with a bad flag be changed, moved and deleted', async () => {
    const bad = { 'quota-backend-bytes': '8Gi', '--debug': 'true' };
    const stored = withFlags(bad);
    const moved = marked(stored, { finalizers: [FINALIZER] });
    for (const write of [request(withFlags(bad, '3.6.6'), stored), request(moved), request(null, stored)]) {
      for (const handler of write.object ? [mutate, validate] : [validate])
        expect(await handler(write, seeing(), NOW)).toMatchObject({ allowed: true });
    }
    expect((await review(withFlags({ ...bad, 'quota-backend-bytes': '9Gi' }), stored)).allowed).toBe(false);
  });
});

describe('stacked etcd', () => {
  test("without a tag is judged as kubeadm's choice, unless the members show that the image chooses", async () => {
    const written = stacked({ debug: 'true' });
    expect((await review(written)).warnings).toEqual([expect.stringContaining('etcd 3.5 has no flag "debug"')]);
    const stored = { ...stacked({}), status: { etcdMembers: [{ id: 'a', version: '3.4.16' }] } };
    expect(await review(written, stored)).toEqual({ allowed: true });
  });

  test('may have values that are filled in on the machine', async () => {
    const flags = { 'quota-backend-bytes': '$(QUOTA)', 'snapshot-count': '{{ ds.meta_data.count }}' };
    expect(await review(stacked(flags))).toEqual({ allowed: true });
  });
});

test("no component's flag may be written with its dashes", async () => {
  const { status } = await review(controlPlane(kubeadm({ scheduler: { extraArgs: args({ '--v': '2' }) } })));
  expect(status.message).toMatch(/scheduler.extraArgs: "--v" is not a flag's name/);
});

test("a ControlPlaneTemplate's author hears of bad flags, since Cluster API writes the ControlPlane", async () => {
  const { spec } = embedding({ extraArgs: args({ 'snapshot-count': '5k', 'no-such-flag': '1' }) });
  const { warnings } = await review({ kind: 'ControlPlaneTemplate', spec: { template: { spec } } });
  expect(warnings).toEqual([expect.stringContaining('"5k" is not valid'), expect.stringContaining('"no-such-flag"')]);
});

describe.for<[string, string, Function]>([
  ['an EtcdCluster', 'spec', (reference) => etcdCluster({ version: '3.6.5', ...referring(reference) })],
  ['a ControlPlane', 'spec', (reference) => controlPlane(referring(reference))],
  ['an etcdClusterTemplate', 'spec.etcdClusterTemplate.spec', (reference) => embedding(referring(reference))],
  [
    'a ControlPlane and its etcd',
    'spec',
    (it) => ({ ...embedding({}), spec: { ...embedding({}).spec, ...referring(it) } }),
  ],
])('the machine template of %s', ([, spec, withReference]) => {
  const field = `${spec}.machineTemplate.spec.infrastructureRef`;
  const existing = {
    'localmachinetemplates.infrastructure.cluster.x-k8s.io': { labels: { 'cluster.x-k8s.io/v1beta2': 'v1' } },
    demo: {},
  };
  const kube = { get: async () => undefined, list: async () => [], getMetadata: async (_, { name }) => existing[name] };
  const lookup = new Lookup(kube, 'default', () => expect.unreachable());

  test.for([
    ['kind', 'LocalClusterTemplate'],
    ['kind', 'KubeadmConfigTemplate'],
    ['apiGroup', 'bootstrap.cluster.x-k8s.io'],
    ['apiGroup', 'infrastructure.cluster.x-k8s.io/v1beta2'],
    ['apiGroup', 'v1beta2'],
  ])('is refused with the %s %s, unless it is stored so', async ([key, value]) => {
    const written = withReference({ [key]: value });
    expect((await review(written)).status.message).toMatch(new RegExp(`^${field}.${key}: "${value}" is not [^\n]*$`));
    expect((await review({ ...written, spec: { ...written.spec, replicas: 3 } }, written)).allowed).toBe(true);
  });

  test("gets a warning if it doesn't exist, when it is first named", async () => {
    const absent = withReference({ name: 'absent' });
    const warning = (text) => ({ allowed: true, warnings: [expect.stringContaining(`${field}: ${text}`)] });
    expect(await review(absent, undefined, lookup)).toEqual(
      warning('the LocalMachineTemplate "absent" does not exist'),
    );
    expect(await review(withReference({ kind: 'BoxTemplate' }), undefined, lookup)).toEqual(
      warning('no installed provider'),
    );
    expect(await review(withReference({}), undefined, lookup)).toEqual({ allowed: true });
    expect(await review({ ...absent, spec: { ...absent.spec, replicas: 3 } }, absent, lookup)).toEqual({
      allowed: true,
    });
  });

  test("is admitted without a warning if it can't be looked up", async () => {
    expect(await review(withReference({ name: 'absent' }), undefined, blind())).toEqual({ allowed: true });
  });
});
