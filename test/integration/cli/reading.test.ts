import * as fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { parse } from 'yaml';
import { all, remove } from '../../../tools/model/objects.ts';
import { changeServer } from '../../../tools/model/state.ts';
import { CLUSTERS, MACHINES } from '../../../lib/api/cluster-api.ts';
import { ETCD_BACKUPS } from '../../../lib/api/etcd-backup.ts';
import { ETCD_RESTORES } from '../../../lib/api/etcd-restore.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { KubeError } from '../../../lib/kube/api.ts';
import { render, serialize } from '../../../services/cli/output/terminal.ts';
import { tick } from '../../../tools/simulator/engine/clock.ts';
import { KEY, manifests, VERSIONS } from '../../../tools/simulator/cluster/manifests.ts';
import {
  api,
  change,
  controlPlane,
  ESCAPES,
  etcd,
  expectListedExits,
  failure,
  file,
  isRequest,
  manifestOf,
  put,
  quorate,
  serve,
} from '../../support/programs/cli-fixture.ts';
import { plainNames } from '../../../tools/simulator/cluster/plain-names.ts';

describe('status', () => {
  test('shows all clusters, and one cluster', async () => {
    await serve();
    expect((await quorate('status -A')).stdout).toMatch(
      /^NAMESPACE .*\ndefault +demo +Settled +2\/2 v1.33.4 +3\/3 3.6.4 +1 /,
    );
    const { members } = etcd().status;
    const lastBackup = { name: 'nightly', takenAt: new Date(Date.now() - 3.5 * 3_600_000).toISOString() };
    const nextCertificate = { name: 'demo-etcd-1', expiresAt: '2001-01-01T00:00:00Z' };
    change(etcd(), {
      status: {
        members: members.map((it) => ({ ...it, lag: 7, sizeBytes: 1.5 * 2 ** 20 })),
        lastBackup,
        nextCertificate,
      },
    });
    const { code, stdout } = await quorate('status demo --check');
    expect(code).toBe(0);
    expect(plainNames(stdout)).toMatch(/demo-etcd-1 +\w{16} +Leader +3.6.4 +healthy +7 +1.5 MiB +a\n/);
    expect(plainNames(stdout)).toMatch(/demo-cp-\d +v1.33.4 +Ready +a +demo-etcd-1, demo-etcd-2, demo-etcd-3\n/);
    expect(stdout).toMatch(
      /can take 1 more failure[^]*nightly, 3h 30m ago \([\dT:-]+Z\)\n.*certificate of demo-etcd-1, \d+d ago \(2001-01-01T00:00:00Z\)/,
    );
    expect(JSON.parse((await quorate('status demo -o json')).stdout)).toMatchObject({ ...KEY, state: 'Settled' });
    expect(parse((await quorate('status -o yaml')).stdout)).toMatchObject({ items: [KEY] });
  });

  test('gives the wait and its remedy', async () => {
    const simulation = await serve();
    for (const server of api.state.servers.slice(1, 3)) changeServer(api.state, server, { outage: 'etcd' });
    for (let passes = 0; passes < 3; passes++) await tick(simulation);
    const { code, stdout } = await quorate('status demo --check');
    expect(code).toBe(2);
    expect(stdout).toMatch(
      /^default\/demo: Down[^]*NoQuorum, began \d+d ago \(2025[^]*What to do: Bring[^]*quorum is lost/,
    );
  });

  test('--watch prints what changes, outlasts an outage, and ends when the cluster is gone', async () => {
    await serve('cp=1');
    const script = [
      () => {},
      () => {},
      () => Promise.reject(new KubeError(503, '', 'starting')),
      () => void change(controlPlane(), { spec: { version: 'v1.34.3' } }),
      () => void (api.state.management = {}),
    ];
    api.before = (request) => request.endsWith('/controlplanes') && script.shift()();
    const { code, stdout, stderr } = await quorate('status demo --watch');
    expect(stdout.match(/(?<=ControlPlane demo, )v[\d.]+/g)).toEqual(['v1.33.4', 'v1.34.3']);
    expect(stderr).toMatch(/Lost contact.*starting\n.*answers again.\n.*no cluster "demo"/);
    expect(code).toBe(1);
  });

  test.each([
    'status',
    'status demo',
    'status demo -o json',
    'status demo -o yaml',
    'rollout status demo --no-wait',
    'report --messages',
  ])('%s spells out control characters', async (line) => {
    await serve();
    const conditions = etcd().status.conditions.map((it) => ({
      ...it,
      status: 'False',
      reason: ESCAPES,
      message: ESCAPES,
    }));
    change(etcd(), { status: { conditions } });
    const { stdout } = await quorate(line);
    expect(stdout).toContain('\\u009b31m\\u202e');
    expect(stdout).not.toMatch(/[^\P{Cc}\n]|\u202e/u);
  });
});

test('any text survives as JSON and YAML, and only a terminal gets colour', async () => {
  const unit = fc.constantFrom(...`${ESCAPES}\n\t\u0085\u2028\u007f "\\#:-a`.split(''), 'yes', '010');
  const check = (value) => {
    expect(JSON.parse(serialize({ value }, 'json'))).toEqual({ value });
    expect(parse(serialize({ value }, 'yaml'), { version: '1.1' })).toEqual({ value });
  };
  await fc.assert(fc.property(fc.string({ unit }), check), { seed: 1, numRuns: 500 });
  const lines = [{ text: 'Down', colour: 'red' }];
  vi.stubEnv('NO_COLOR', '').stubEnv('TERM', 'xterm');
  expect([render(lines, { isTTY: true }), render(lines, {})]).toEqual(['\u001b[31mDown\u001b[39m\n', 'Down\n']);
  vi.stubEnv('NO_COLOR', '1');
  expect(render(lines, { isTTY: true })).toBe('Down\n');
});

describe('plan', () => {
  test('prints steps and figures, with dry runs and no Secret', async () => {
    await serve('cp=1');
    const before = api.state.management;
    const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'extra' } };
    const path = file('upgrade.yaml', manifestOf(controlPlane(), { version: VERSIONS.cp[1] }), secret);
    const { code, stdout, stderr } = await quorate(`plan -f ${path}`);
    expect(plainNames(stdout)).toMatch(/ControlPlane +Create demo-cp-2\n[^]*Delete demo-cp-1: it is outdated/);
    expect(stdout).toMatch(
      /replaced: +1 .*\nSpare machines needed: +1 .*\nLowest fault tolerance: +0 [^]*ends settled/,
    );
    expect({ code, stderr }).toEqual({
      code: 0,
      stderr: 'These kinds were not checked, and are assumed to cause no step: Secret.\n',
    });
    expect(api.state.management).toBe(before);
    expect(api.requests.join()).not.toContain('/secrets');
  });

  test('says that it ends in a wait', async () => {
    await serve('cp=1');
    const path = file('paused.yaml', manifestOf(all(api.state, CLUSTERS)[0], { paused: true }));
    const ending = expect.stringMatching(/ends in a wait:\n.*Paused.*\n.*What to do/);
    expect(await quorate(`plan -f ${path}`)).toMatchObject({ code: 2, stdout: ending });
  });

  const misspelled = { extraArgs: [{ name: 'snapshot-cuont', value: '1' }] };
  test.each([
    ['etcd=3 cp=2 zones', etcd, misspelled],
    ['cp=1', controlPlane, { kubeadmConfigSpec: { clusterConfiguration: { etcd: { local: misspelled } } } }],
  ])('says that a misspelled etcd flag does not settle: %s', async (words, owner, spec) => {
    await serve(words);
    // The model gives a stacked member the version of Kubernetes.
    const etcdMembers = controlPlane().status.etcdMembers?.map((member) => ({ ...member, version: '3.5.21' }));
    change(controlPlane(), { status: { etcdMembers } });
    const { code, stdout } = await quorate(`plan -f ${file('flag.yaml', manifestOf(owner(), spec))}`);
    expect(stdout).toMatch(
      /^default\/demo\n\nIt does not settle.*\n.*has no flag "snapshot-cuont".*"snapshot-count"\?\n$/,
    );
    expect(code).toBe(2);
  });

  test('reports its progress with many objects, and prints each plan before it begins the next', async () => {
    await serve('cp=1');
    const [cluster] = all(api.state, CLUSTERS);
    const clusters = Array.from({ length: 11 }, (_, index) => ({
      ...manifestOf(cluster, {}),
      metadata: { name: `c${index}` },
    }));
    let printed;
    api.before = (request) => {
      if (request.endsWith('/clusters/c10')) printed = process.stdout.write.mock.calls.join();
    };
    const { stderr } = await quorate(`plan -f ${file('many.yaml', ...clusters)}`);
    expect(stderr).toMatch(
      /^Checking objects.* 0 of 11 done\n.* 10 of 11 done\nPlanning default\/c0, cluster 1 of 11\n/,
    );
    expect(printed).toContain('default/c9');
  });

  test('a namespace that does not exist yet gets its dry runs in default', async () => {
    const { management } = manifests(['cp=1']);
    api.state = { ...manifests(['cp=1']), management: {} };
    const objects = ['Cluster', 'ControlPlane', 'ModelMachineTemplate'].map((kind) => management[kind][0]);
    const path = file('new.yaml', ...objects.map((object) => manifestOf(object, object.spec)));
    const missing = new KubeError(404, 'NotFound', 'namespaces "new" not found');
    api.before = (request) => /^POST .*\/new\//.test(request) && Promise.reject(missing);
    const stdout = expect.stringMatching(/^new\/demo: [^]*Create demo-\w{8}-cp-1[^]*Machines added: +1 /);
    expect(await quorate(`plan -f ${path} -n new`)).toMatchObject({ code: 0, stdout });
    expect(api.state.management).toEqual({});
  });

  test('refuses what it cannot use', async () => {
    await serve('cp=1');
    const plain = manifestOf(controlPlane(), {});
    const planFor = (object, flags = '') => quorate(`plan -f ${file('bad.yaml', object)}${flags}`);
    expect(await planFor({ ...plain, kind: 'Pod' })).toEqual(failure(/no Cluster, EtcdCluster/));
    expect(await planFor({ ...plain, metadata: {} })).toEqual(
      failure(/^An object of kind ControlPlane has no metadata.name/),
    );
    expect(await planFor({ ...plain, apiVersion: 'quorate.cluster.x-k8s.io/v9' })).toEqual(failure(/needs .*v1alpha1/));
    expect(await planFor({ ...plain, metadata: KEY }, ' -n other')).toEqual(failure(/namespace default, and -n says/));
    api.before = (request) => request.startsWith('PATCH') && Promise.reject(new KubeError(422, 'Invalid', 'too new'));
    expect(await planFor(plain)).toEqual(failure(/would refuse ControlPlane demo: too new/));
  });
});

test('kubeconfig prints the Secret', async () => {
  await serve('cp=1');
  const secret = all(api.state, { kind: 'Secret' }).find(({ metadata }) => metadata.name === 'demo-kubeconfig');
  expect((await quorate('kubeconfig demo')).stdout).toBe(atob(secret.data.value));
  remove(api.state, secret);
  expect(await quorate('kubeconfig demo')).toEqual(failure(/no kubeconfig in the Secret demo-kubeconfig/));
});

test('report contains none of the secrets that the objects do', async () => {
  await serve();
  const S = 'hunter2';
  const url = `https://user:${S}@etcd.test:2379/${S}?token=${S}`;
  const extraArgs = [{ name: 'some-flag', value: S }];
  const host = { files: [{ path: '/etc/key', content: S }], users: [{ name: 'me', passwd: S }], bootCommands: [S] };
  const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': S, [S]: S, [ANNOTATION.paused]: S };
  const metadata = { labels: { [S]: S }, annotations: { ...annotations, [ANNOTATION.etcdEndpoints]: url } };
  const status = { conditions: [{ type: 'Settled', status: 'False', reason: 'StepFailed', message: S }], future: S };
  const etcdSpec = {
    extraArgs,
    bootstrap: { ...host, install: { url }, preEtcdCommands: [S] },
    machineTemplate: { metadata },
  };
  const kubeadmConfigSpec = {
    ...host,
    preKubeadmCommands: [S],
    clusterConfiguration: { apiServer: { extraArgs, extraEnvs: extraArgs }, etcd: { external: { endpoints: [url] } } },
    initConfiguration: { bootstrapTokens: [{ token: S }], nodeRegistration: { kubeletExtraArgs: extraArgs } },
    joinConfiguration: { discovery: { bootstrapToken: { token: S } } },
  };
  change(etcd(), { metadata, status, spec: { ...etcdSpec, future: S, dataDir: { grown: S } } });
  change(controlPlane(), { metadata, status, spec: { kubeadmConfigSpec, etcdClusterTemplate: { spec: etcdSpec } } });
  change(all(api.state, CLUSTERS)[0], { metadata, status, spec: { topology: { variables: extraArgs } } });
  for (const machine of all(api.state, MACHINES)) change(machine, { metadata, status });
  for (const kind of [ETCD_BACKUPS, ETCD_RESTORES])
    put(kind, 'one', { spec: { clusterName: 'demo' }, status: { message: S } });
  const involvedObject = { kind: 'EtcdCluster', ...etcd().metadata };
  put({ kind: 'Event' }, 'demo.1', { involvedObject, reason: 'DeleteMachine', message: `Delete demo-etcd-2: ${S}` });
  const record = all(api.state, { kind: 'ConfigMap' })[0];
  const stored = JSON.parse(record.data['record.json']);
  stored.etcd.pending = { at: 1, step: { step: 'delete-machine', because: S } };
  change(record, { data: { 'record.json': JSON.stringify(stored) } });

  const { code, stdout } = await quorate('report demo');
  expect(code).toBe(0);
  expect(stdout).not.toContain(S);
  expect(api.requests.join()).not.toMatch(/secrets|kubeadmconfigs/);
  expect(parse(stdout).clusters).toMatchObject([
    {
      etcdCluster: {
        spec: { version: '3.6.4', extraArgs: [{ name: 'some-flag' }] },
        status: { members: { length: 3 } },
      },
      controlPlane: { status: { conditions: [{ reason: 'StepFailed' }] } },
      machines: { length: 5 },
      backups: { length: 1 },
      record: { etcd: { pending: { step: { step: 'delete-machine' } } } },
      events: [{ reason: 'DeleteMachine', machines: ['etcd-2'] }],
    },
  ]);
  expect((await quorate('report --messages')).stdout).toContain(`Delete demo-etcd-2: ${S}`);
});

test('the manual lists the exit codes that these commands gave', () =>
  expectListedExits((name) => !isRequest(name) && !['doctor', 'backup verify', 'recover'].includes(name)));
