import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { Command } from 'commander';
import * as fc from 'fast-check';
import { afterAll, afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { parse, stringify } from 'yaml';
import { controlPlaneIn } from '../../functions/simulation/machine-controller.ts';
import { all, amend, remove, store } from '../../functions/simulation/objects.ts';
import { changeServer } from '../../functions/simulation/state.ts';
import { CLUSTERS, MACHINES } from '../../lib/api/cluster-api.ts';
import { ETCD_BACKUPS } from '../../lib/api/etcd-backup.ts';
import { ETCD_CLUSTERS } from '../../lib/api/etcd-cluster.ts';
import { ETCD_RESTORES } from '../../lib/api/etcd-restore.ts';
import { ANNOTATION } from '../../lib/api/names.ts';
import { KubeError } from '../../lib/kube/api.ts';
import { loadUserKubeConfig } from '../../lib/kube/config.ts';
import { FURTHER_EXITS } from '../../services/cli/exit-codes.ts';
import { poll } from '../../services/cli/poll.ts';
import { render, serialize } from '../../services/cli/terminal.ts';
import { addUserCommands, withCommandFirst } from '../../services/cli/user-commands.ts';
import { converge, tick } from '../simulation/clock.ts';
import { begin, fork } from '../simulation/simulation.ts';
import { KEY, manifests, VERSIONS } from '../simulation/worlds.ts';
import { serveModel } from '../support/model-server.ts';

// Time passes at once between polls.
vi.mock('node:timers/promises', async (original) => ({ ...(await original()), setTimeout: async () => {} }));

const ROOT = join(import.meta.dirname, '../..');
const ESCAPES = '\u001b]0;title\u0007\u009b31m\u202e\r';
const STORAGE = { s3: { bucket: 'backups', credentialsSecretRef: { name: 's3' } } };
const api = await serveModel();
const built = new Map();
const exitsSeen = new Set<string>();

afterAll(api.close);
beforeEach(() => {
  Object.assign(api, { before: undefined, requests: [] });
  vi.stubEnv('KUBECONFIG', api.kubeconfig).stubEnv('HOME', api.dir).stubEnv('KUBERNETES_SERVICE_HOST', '');
});
afterEach(() => void vi.unstubAllEnvs().restoreAllMocks());

async function serve(words = 'etcd=3 cp=2 zones') {
  if (!built.has(words)) {
    built.set(words, begin(manifests(words.split(' '))));
    expect(await converge(built.get(words))).toBe('converged');
  }
  const simulation = fork(built.get(words));
  api.state = simulation.state;
  return simulation;
}

const etcd = () => all(api.state, ETCD_CLUSTERS)[0];
const controlPlane = () => controlPlaneIn(api.state);
const change = (object, patch) => amend(api.state, object, patch);
const put = ({ apiVersion, kind }, name, rest) =>
  store(api.state, { apiVersion, kind, metadata: { ...KEY, name }, ...rest });
const writes = () => api.requests.filter((request) => !request.startsWith('GET'));

function program() {
  const root = new Command('quorate').exitOverride().enablePositionalOptions();
  addUserCommands(root);
  return root;
}

/** In this process, which saves a second for each. */
async function quorate(line) {
  const result = { code: 0, stdout: '', stderr: '' };
  const spies = ['stdout', 'stderr'].map((name) =>
    vi.spyOn(process[name], 'write').mockImplementation((chunk) => Boolean((result[name] += chunk))),
  );
  try {
    await program().parseAsync(withCommandFirst(line.split(' ')), { from: 'user' });
    result.code = Number(process.exitCode);
  } catch (error) {
    Object.assign(result, { code: 1, stderr: result.stderr + error.message });
  }
  process.exitCode = undefined;
  process.stdout.removeAllListeners('error');
  for (const spy of spies) spy.mockRestore();
  exitsSeen.add(`${Object.keys(FURTHER_EXITS).find((name) => line.startsWith(name))} ${result.code}`);
  return result;
}

const failure = (message) => ({ code: 1, stdout: '', stderr: expect.stringMatching(message) });

function file(name, ...objects) {
  writeFileSync(join(api.dir, name), objects.map((object) => stringify(object)).join('---\n'));
  return join(api.dir, name);
}

const manifestOf = ({ apiVersion, kind, metadata: { name } }, spec) => ({ apiVersion, kind, metadata: { name }, spec });

describe('status', () => {
  test('shows the fleet, and one cluster', async () => {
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
    expect(stdout).toMatch(/demo-etcd-1 +\w{16} +Leader +3.6.4 +healthy +7 +1.5 MiB +a\n/);
    expect(stdout).toMatch(/demo-cp-\d +v1.33.4 +Ready +a +demo-etcd-1, demo-etcd-2, demo-etcd-3\n/);
    expect(stdout).toMatch(/can take 1 more failure[^]*nightly, 3h ago\n.*certificate of demo-etcd-1/);
    expect(JSON.parse((await quorate('status demo -o json')).stdout)).toMatchObject({ ...KEY, state: 'Settled' });
    expect(parse((await quorate('status -o yaml')).stdout)).toMatchObject({ items: [KEY] });
  });

  test('gives the wait and its remedy', async () => {
    const simulation = await serve();
    for (const server of api.state.servers.slice(1, 3)) changeServer(api.state, server, { outage: 'etcd' });
    for (let passes = 0; passes < 3; passes++) await tick(simulation);
    const { code, stdout } = await quorate('status demo --check');
    expect(code).toBe(2);
    expect(stdout).toMatch(/^default\/demo: Down[^]*NoQuorum, since 2025[^]*What to do: Bring[^]*quorum is lost/);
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

test('any text survives as data, and colour is for a terminal', async () => {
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
    expect(stdout).toMatch(/ControlPlane +Create demo-cp-2\n[^]*Delete demo-cp-1: it is outdated/);
    expect(stdout).toMatch(
      /replaced: +1 .*\nSpare machines needed: +1 .*\nLowest fault tolerance: +0 [^]*ends settled/,
    );
    expect({ code, stderr }).toEqual({ code: 0, stderr: 'Not checked, and taken to cause no step: Secret.\n' });
    expect(api.state.management).toBe(before);
    expect(api.requests.join()).not.toContain('/secrets');
  });

  test('says that it ends in a wait', async () => {
    await serve('cp=1');
    const path = file('paused.yaml', manifestOf(all(api.state, CLUSTERS)[0], { paused: true }));
    const ending = expect.stringMatching(/ends in a wait:\n.*Paused.*\n.*What to do/);
    expect(await quorate(`plan -f ${path}`)).toMatchObject({ code: 2, stdout: ending });
  });

  test('a namespace that does not exist yet gets its dry runs in default', async () => {
    const { management } = manifests(['cp=1']);
    api.state = { ...manifests(['cp=1']), management: {} };
    const objects = ['Cluster', 'ControlPlane', 'ModelMachineTemplate'].map((kind) => management[kind][0]);
    const path = file('new.yaml', ...objects.map((object) => manifestOf(object, object.spec)));
    const missing = new KubeError(404, 'NotFound', 'namespaces "new" not found');
    api.before = (request) => /^POST .*\/new\//.test(request) && Promise.reject(missing);
    const stdout = expect.stringMatching(/^new\/demo: [^]*Create demo-cp-1[^]*Machines added: +1 /);
    expect(await quorate(`plan -f ${path} -n new`)).toMatchObject({ code: 0, stdout });
    expect(api.state.management).toEqual({});
  });

  test('refuses what it cannot use', async () => {
    await serve('cp=1');
    const plain = manifestOf(controlPlane(), {});
    const planFor = (object, flags = '') => quorate(`plan -f ${file('bad.yaml', object)}${flags}`);
    expect(await planFor({ ...plain, kind: 'Pod' })).toEqual(failure(/no Cluster, EtcdCluster/));
    expect(await planFor({ ...plain, metadata: {} })).toEqual(failure(/no metadata.name/));
    expect(await planFor({ ...plain, apiVersion: 'quorate.cluster.x-k8s.io/v9' })).toEqual(failure(/needs .*v1alpha1/));
    expect(await planFor({ ...plain, metadata: KEY }, ' -n other')).toEqual(failure(/namespace default, and -n says/));
    api.before = (request) => request.startsWith('PATCH') && Promise.reject(new KubeError(422, 'Invalid', 'too new'));
    expect(await planFor(plain)).toEqual(failure(/would refuse ControlPlane demo: too new/));
  });
});

describe('rollout', () => {
  test('pause, resume and restart write the EtcdCluster first', async () => {
    await serve();
    const rollouts = () => [etcd().spec.rollout, controlPlane().spec.rollout];
    expect(await quorate('rollout pause demo')).toMatchObject({ code: 0, stderr: '' });
    expect(rollouts()).toMatchObject([{ paused: true }, { paused: true }]);
    expect(await quorate('rollout restart demo')).toEqual(failure(/is paused/));
    await quorate('rollout resume demo');
    api.requests = [];
    await quorate('rollout restart demo');
    const after = expect.toSatisfy((time) => Math.abs(Date.parse(time) - Date.now()) < 60_000);
    expect(rollouts()).toMatchObject([
      { paused: false, after },
      { paused: false, after },
    ]);
    expect(writes()).toEqual([expect.stringContaining('/etcdclusters/'), expect.stringContaining('/controlplanes/')]);
  });

  test('with a template for etcd, it is one write to the ControlPlane', async () => {
    await serve('etcd=1 cp=1 embedded');
    await quorate('rollout pause demo');
    const rollout = { paused: true };
    expect(controlPlane().spec).toMatchObject({ rollout, etcdClusterTemplate: { spec: { rollout } } });
    expect(writes()).toHaveLength(1);
  });

  test('a KubeadmControlPlane is not paused, and is waited for', async () => {
    await serve('etcd=1 cp=1 kubeadm');
    expect((await quorate('rollout pause demo')).stderr).toMatch(/KubeadmControlPlane has no spec.rollout.paused/);
    expect(writes()).toEqual([expect.stringContaining('/etcdclusters/')]);
    await serve('etcd=1 cp=1 kubeadm');
    const status = {
      replicas: 1,
      readyReplicas: 1,
      upToDateReplicas: 1,
      observedGeneration: controlPlane().metadata.generation,
    };
    for (const [lag, code] of [
      [{ observedGeneration: 0 }, 2],
      [{ replicas: 2 }, 2],
      [{ readyReplicas: 0 }, 2],
      [{}, 0],
    ]) {
      change(controlPlane(), { status: { ...status, ...lag } });
      expect((await quorate('rollout status demo --no-wait')).code).toBe(code);
    }
  });

  test('status waits for the latest spec, until the time is up', async () => {
    const simulation = await serve('cp=1');
    await quorate('rollout resume demo');
    expect(await quorate('rollout status demo --timeout 0.05s')).toMatchObject({
      code: 3,
      stdout: expect.stringMatching(/NotObserved/),
    });
    let polls = 0;
    api.before = (request) => request.endsWith('/controlplanes') && ++polls === 3 && converge(simulation);
    const { code, stdout } = await quorate('rollout status demo');
    expect({ code, stdout }).toEqual({
      code: 0,
      stdout: expect.stringMatching(/^.*NotObserved.*\ndemo is settled.\n$/),
    });
  });
});

/** Plays the workers: each look at the object finds the next status, and `null` deletes it. */
function progress(resource, ...statuses) {
  api.before = (request) => {
    const object = all(api.state, resource).at(-1);
    if (!request.endsWith(`/${object?.metadata.name}`) || statuses.length === 0) return;
    const status = statuses.shift();
    if (status) change(object, { status });
    else remove(api.state, object);
  };
}

describe('backup', () => {
  const verified = { phase: 'Verified', revision: 42, sizeBytes: 2048, takenAt: '2025-01-01T00:00:00Z' };

  test.each([
    ['', [{ phase: 'Running' }, verified], 0, /created\nRunning\nVerified: revision 42, 2 KiB/],
    [' -o json', [verified], 0, /^\{[^]*"revision": 42[^]*\}\n$/],
    [' --no-wait --name first', [], 0, /^EtcdBackup first created\n$/],
    ['', [{ phase: 'Failed', message: 'no such bucket' }], 2, /Failed: no such bucket/],
    [' --timeout 0.05s', [], 3, /Waiting for a worker/],
  ])('backup demo%s: %j', async (flags, statuses, code, output) => {
    await serve();
    change(etcd(), { spec: { backup: { storage: STORAGE } } });
    progress(ETCD_BACKUPS, ...statuses);
    expect(await quorate(`backup demo${flags}`)).toMatchObject({ code, stdout: expect.stringMatching(output) });
    expect(all(api.state, ETCD_BACKUPS)).toMatchObject([{ spec: { clusterName: 'demo' } }]);
  });

  test('names the field that is missing', async () => {
    await serve('cp=1');
    expect(await quorate('backup demo')).toEqual(failure(/spec.stackedEtcd.backup.storage on its ControlPlane/));
  });
});

describe('restore', () => {
  beforeEach(async () => {
    await serve();
    const status = { phase: 'Verified', revision: 42, takenAt: '2025-01-01T00:00:00Z' };
    put(ETCD_BACKUPS, 'good', { spec: { clusterName: 'demo' }, status });
    put(ETCD_BACKUPS, 'bad', { spec: { clusterName: 'demo' }, status: { phase: 'Failed' } });
    const choices = [{ member: 'abc', revision: 50, loses: 'two writes.' }];
    change(etcd(), {
      spec: { backup: { storage: STORAGE } },
      status: { recovery: { since: status.takenAt, choices } },
    });
  });
  const typing = (...keys) =>
    vi.spyOn(process, 'stdin', 'get').mockReturnValue(Object.assign(Readable.from(keys), { isTTY: true }));

  test('says what is lost, asks, and follows the phases', async () => {
    typing('demo\n');
    progress(ETCD_RESTORES, { phase: 'Building' }, { phase: 'Completed' });
    const { code, stdout, stderr } = await quorate('restore demo --from-backup good');
    expect(stderr).toMatch(/revision 42, and was taken at 2025-01-01[^]*Every write since[^]*type the cluster's name/);
    expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringMatching(/created\nBuilding\nCompleted\n$/) });
    const spec = { clusterName: 'demo', replacesClusterID: etcd().status.clusterID, from: { backup: 'good' } };
    expect(all(api.state, ETCD_RESTORES)[0].spec).toEqual(spec);
  });

  test.each([[['y\n']], [[]], [undefined]])('the answer %j changes nothing', async (keys) => {
    if (keys) typing(...keys);
    else vi.spyOn(process, 'stdin', 'get').mockReturnValue(Readable.from(['demo\n']));
    const stderr = expect.stringMatching(/revision 50[^]*two writes[^]*othing was changed/);
    expect(await quorate('restore demo --from-member abc')).toEqual({ code: 4, stdout: '', stderr });
    expect(writes()).toEqual([]);
  });

  test.each([
    ['', [{ phase: 'Refused', message: 'damaged' }], 2, /Refused: damaged/],
    ['', [null], 2, /was deleted/],
    [' --timeout 0.05s', [{ phase: 'Preparing' }], 3, /Preparing/],
  ])('--yes%s: %j', async (flags, statuses, code, output) => {
    progress(ETCD_RESTORES, ...statuses);
    const result = await quorate(`restore demo --from-member abc --yes${flags}`);
    expect(result).toMatchObject({ code, stdout: expect.stringMatching(output) });
  });

  test.each([
    ['', /Pass --from-backup.*best first: --from-member abc/],
    [' --from-backup absent', /no EtcdBackup "absent"/],
    [' --from-backup bad', /is Failed/],
    [' --from-member 123', /no member 123/],
    [' --from-member abc --from-backup good', /cannot be used with/],
  ])('restore demo%s is refused', async (flags, message) => {
    expect(await quorate(`restore demo --yes${flags}`)).toEqual(failure(message));
    expect(writes()).toEqual([]);
  });

  test('status lists the choices', async () => {
    expect((await quorate('status demo')).stdout).toMatch(
      /restore demo -n default --from-member abc\n.*50.*two writes/,
    );
  });

  test("a member's data needs storage", async () => {
    change(etcd(), { spec: { backup: null } });
    expect(await quorate('restore demo --yes --from-member abc')).toEqual(failure(/Set spec.backup.storage/));
  });

  test.each(['cp=1', 'etcd=1 cp=1 kubeadm'])('is not for %s', async (words) => {
    await serve(words);
    expect(await quorate('restore demo --yes --from-backup good')).toEqual(
      failure(/needs a ControlPlane with an Etcd/),
    );
  });
});

test('kubeconfig prints the Secret', async () => {
  await serve('cp=1');
  const secret = all(api.state, { kind: 'Secret' }).find(({ metadata }) => metadata.name === 'demo-kubeconfig');
  expect((await quorate('kubeconfig demo')).stdout).toBe(atob(secret.data.value));
  remove(api.state, secret);
  expect(await quorate('kubeconfig demo')).toEqual(failure(/no kubeconfig in the Secret demo-kubeconfig/));
});

test('report holds no planted secret', async () => {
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

describe("kubectl's habits", () => {
  const context = (name, namespace) => ({ name, context: { cluster: 'test', user: 'test', namespace } });

  test('the namespace comes from -n, else from the context, and the first file wins', async () => {
    await serve('cp=1');
    const first = file('first', { 'current-context': 'a', contexts: [context('a', 'one'), context('b')] });
    const second = file('second', { 'current-context': 'b', contexts: [context('a', 'two')] });
    vi.stubEnv('KUBECONFIG', [join(api.dir, 'absent'), file('empty'), first, second, api.kubeconfig].join(':'));
    expect(await quorate('status')).toEqual({ code: 0, stdout: '', stderr: 'No clusters in namespace one.\n' });
    const flagged = ['status --context b', '-n default status', '--context=b status demo', 'status demo -A'];
    for (const line of [...flagged, 'rollout -ndefault status demo'])
      expect((await quorate(line)).stdout).toMatch(/ettled/);
    expect(await quorate('status --context c')).toEqual(failure(/no usable context "c".*one of: a, b/));
  });

  test('the home directory comes last', () => {
    vi.stubEnv('KUBECONFIG', '');
    expect(() => loadUserKubeConfig()).toThrow(`There is no kubeconfig at ${api.dir}/.kube/config`);
    mkdirSync(join(api.dir, '.kube'));
    writeFileSync(join(api.dir, '.kube/config'), readFileSync(api.kubeconfig));
    expect(loadUserKubeConfig().currentContext).toBe('test@test');
  });

  test.each([
    ['status absent', /runs no cluster "absent" in namespace default/],
    ['rollout pause absent', /runs no cluster "absent"/],
    ['kubeconfig absent', /runs no cluster "absent"/],
    ['status a/b', /must be a name/],
    ['status -o wide', /json, yaml/],
    ['rollout status demo --timeout 30', /with a unit/],
    ['plan', /--filename/],
    ['plan -f absent.yaml', /absent.yaml/],
    ['status --kubeconfig absent', /absent does not exist/],
    [`status --kubeconfig ${api.dir}/tls.key`, /tls.key (is not a valid kubeconfig|has no current context).$/],
  ])('%s', async (line, message) => {
    await serve('cp=1');
    expect(await quorate(line)).toEqual(failure(message));
  });

  test.each([
    [new KubeError(401, '', 'Unauthorized'), /refuses the credentials of the context "test@test"/],
    [
      new KubeError(404, 'NotFound', 'the server could not find the requested resource'),
      /Is it the management cluster/,
    ],
  ])('%s is explained', async (error, message) => {
    api.before = () => Promise.reject(error);
    expect(await quorate('status')).toEqual(failure(message));
  });

  test('a poll whose first read fails does not wait', async () => {
    await expect(poll(() => Promise.reject(new Error('refused'))).next()).rejects.toThrow('refused');
  });

  test('as a process, an error is one harmless line', async () => {
    api.before = () => Promise.reject(new KubeError(403, 'Forbidden', `forbidden ${ESCAPES}`));
    const args = [join(ROOT, 'services/cli/main.ts'), '--kubeconfig', api.kubeconfig, 'status'];
    const child = spawn(process.execPath, args, { env: {} });
    const [stderr, [code]] = await Promise.all([text(child.stderr), once(child, 'close')]);
    expect({ code, stderr }).toEqual({
      code: 1,
      stderr: expect.stringMatching(/^quorate: forbidden \\u001b[ -~]*\n$/),
    });
  });
});

describe('the manual', () => {
  const manual = readFileSync(join(ROOT, 'docs/cli.md'), 'utf8');
  const rows = [...manual.matchAll(/^\| `(.+?)` +\| (\d) +\| (.+?) +\|$/gm)].map((match) => match.slice(1));
  const commands = program().commands.flatMap((it) => (it.commands.length > 0 ? it.commands : it));
  const nameOf = (command) => `${command.parent.name()} ${command.name()}`.replace('quorate ', '');

  test('has a section for each command, which names its flags', () => {
    const [general, ...sections] = manual.split(/^## /m);
    expect(sections.map((it) => it.split('\n')[0])).toEqual([...commands.map(nameOf), 'Exit codes']);
    commands.forEach(({ options }, index) => {
      for (const { long } of options) expect(general + sections[index]).toMatch(new RegExp(`[\` ]${long}[\` ]`));
    });
  });

  test('lists the exit codes that --help does', () => {
    const helped = commands.flatMap((command) => {
      let help = '';
      command.configureOutput({ writeOut: (chunk) => (help += chunk) }).outputHelp();
      expect(help).toContain(`Examples:\n  quorate ${nameOf(command)} `);
      return [...help.matchAll(/^ {2}([2-9]) {2}(.+)$/gm)].map(([, code, meaning]) => [nameOf(command), code, meaning]);
    });
    expect(rows).toEqual(helped);
  });

  // It looks back on the whole file.
  test('lists the exit codes that the commands gave', () => {
    const given = [...exitsSeen].filter((exit) => !/ [01]$/.test(exit));
    expect(rows.map(([name, code]) => `${name} ${code}`).sort()).toEqual(given.sort());
  });
});

test.each([
  ['--context prod restore demo --context staging', 'restore --context prod demo --context staging'],
  ['-n a rollout --namespace=b pause demo', 'rollout pause -n a --namespace=b demo'],
])('flags before the command keep their order, so that the last one wins: %s', (given, moved) => {
  expect(withCommandFirst(given.split(' ')).join(' ')).toBe(moved);
});
