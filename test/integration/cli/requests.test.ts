import { Readable } from 'node:stream';
import { beforeEach, describe, expect, test, vi } from 'vitest';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { all, remove } from '../../../tools/model/objects.ts';
import { ETCD_BACKUPS } from '../../../lib/api/etcd-backup.ts';
import { ETCD_MAINTENANCES } from '../../../lib/api/etcd-maintenance.ts';
import { ETCD_RESTORES } from '../../../lib/api/etcd-restore.ts';
import { SKIP_WAIT_ANNOTATION } from '../../../lib/api/rotation.ts';
import { SECRETS } from '../../../lib/kube/resources.ts';
import { converge } from '../../../tools/simulator/engine/clock.ts';
import {
  api,
  change,
  controlPlane,
  etcd,
  expectListedExits,
  failure,
  isRequest,
  put,
  quorate,
  serve,
  STORAGE,
  writes,
} from '../../support/programs/cli-fixture.ts';

// Time passes at once between polls.
vi.mock('node:timers/promises', async (original) => ({ ...(await original()), setTimeout: async () => {} }));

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

  test('now annotates one object, with a value that a change of either spec outdates', async () => {
    await serve();
    const value = () => controlPlane().metadata.annotations[ANNOTATION.rollOutNow];
    expect(await quorate('rollout now demo')).toMatchObject({ code: 0, stderr: '' });
    expect(writes()).toEqual([expect.stringContaining('/controlplanes/')]);
    const first = value();
    change(etcd(), { spec: { version: '3.6.5' } });
    await quorate('rollout now demo');
    expect(value()).not.toBe(first);
    await quorate('rollout pause demo');
    expect(await quorate('rollout now demo')).toEqual(failure(/is paused/));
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

describe('rotate', () => {
  const first = { generation: 1 };
  const rotation = (phase, more) => ({ key: 'ca', generation: 0, phase, message: 'As it is.', ...more });

  /** Stands in for the workers, who have seen the latest spec. */
  function report(rotations, wait) {
    const { generation: observedGeneration } = controlPlane().metadata;
    const settled = { type: 'Settled', status: wait ? 'False' : 'True', observedGeneration, ...wait };
    change(controlPlane(), { status: { rotations, conditions: [settled] } });
  }
  function reportAtEachPoll(...reports) {
    api.before = (request) => request.endsWith('/clusters/demo') && writes().length > 0 && report(...reports.shift());
  }

  test.each([
    ['cp=1', 'all', undefined, { rotation: { etcd: first, ca: first, proxy: first, sa: first } }, 1],
    ['cp=1', 'front-proxy --ca sa', undefined, { rotation: { proxy: first, sa: first } }, 1],
    ['etcd=3 cp=2 zones', 'etcd,cluster', { etcd: first }, { rotation: { ca: first } }, 2],
    ['etcd=1 cp=1 kubeadm', 'all', { etcd: first }, {}, 1],
    ['etcd=1 cp=1 embedded', 'etcd', undefined, { etcdClusterTemplate: { spec: { rotation: { etcd: first } } } }, 1],
  ])('with %s, --ca %s writes each object once', async (words, keys, ofEtcd, spec, count) => {
    await serve(words);
    const line = `rotate demo --ca ${keys} --yes --no-wait`;
    expect(await quorate(line)).toMatchObject({ code: 0, stderr: expect.stringMatching(/three times/) });
    expect(controlPlane().spec).toMatchObject(spec);
    expect([etcd()?.spec.rotation, controlPlane().spec.rotation]).toEqual([ofEtcd, spec.rotation]);
    expect(await quorate(line)).toEqual({ code: 0, stdout: '', stderr: '' });
    expect(writes()).toHaveLength(count);
  });

  test('--ca all says which keys it leaves out while another is being rotated', async () => {
    await serve('cp=1');
    change(controlPlane(), { spec: { rotation: { ca: first } } });
    expect((await quorate('rotate demo --ca all --yes --no-wait')).stderr).toMatch(/use --ca etcd,proxy,sa\./);
    expect(writes()).toEqual([]);
  });

  test('it refuses what it can not do, and changes nothing', async () => {
    await serve('cp=1 kubeadm');
    for (const keys of ['etcd', 'all'])
      expect(await quorate(`rotate demo --ca ${keys}`)).toEqual(failure(/etcd's CA.*needs a ControlPlane.*a Kubeadm/));
    remove(api.state, change(all(api.state, ETCD_MAINTENANCES)[0], { metadata: { finalizers: null } }));
    expect(await quorate('rotate demo --ca etcd')).toEqual(failure(/Quorate runs no cluster "demo"/));
    await serve('etcd=1 cp=1 kubeadm');
    expect(await quorate('rotate demo --ca all,cluster')).toEqual(failure(/needs a ControlPlane.*has a Kubeadm/));
    await serve('cp=1');
    report([rotation('DropOld', first)]);
    for (const [flags, message] of [
      ['--ca kubelet', /Give etcd, cluster, front-proxy, service-account or all/],
      ['--ca all --from-secret mine', /supplies one key/],
      ['--ca etcd --from-secret mine', /no Secret mine in namespace default/],
      ['--ca cluster --from-secret mine', /has its new key already/],
      ['--ca cluster --undo', /can't be taken back/],
      ['--ca etcd --undo', /No rotation of etcd's CA is under way/],
      ['--ca cluster --skip-workload', /is not waiting for worker nodes/],
    ])
      expect(await quorate(`rotate demo ${flags}`)).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
    expect(await quorate('rotate demo --ca etcd')).toMatchObject({ code: 4 });
    change(controlPlane(), { spec: { rollout: { paused: true } } });
    expect(await quorate('rotate demo --ca etcd --yes')).toEqual(failure(/is paused/));
    expect(writes()).toEqual([]);
  });

  test('it follows the phases, and the next rotation does not use the Secret of this one', async () => {
    await serve('cp=1');
    put(SECRETS, 'mine');
    reportAtEachPoll(
      [[rotation('TrustBoth', { waitingFor: ['worker'] })], { reason: 'WaitingForWorkload', message: 'Replace it.' }],
      [[rotation('DropOld', first)]],
      [[rotation('Complete', first)]],
    );
    const { code, stdout, stderr } = await quorate('rotate demo --ca cluster --from-secret mine --yes');
    expect({ code, stderr }).toEqual({ code: 0, stderr: expect.stringMatching(/worker nodes[^]*quorate backup demo/) });
    expect(stdout).toMatch(
      /TrustBoth, phase 1 of 3. Still to be replaced: worker\n.*Replace it.[^]*3 of 3\n.*is complete/,
    );
    expect(controlPlane().spec.rotation.ca).toEqual({ generation: 1, secretRef: { name: 'mine' } });
    api.before = undefined;
    expect((await quorate('status demo')).stdout).toMatch(/Rotations\n +Cluster's CA: +complete, at generation 1/);
    expect(await quorate('rotate demo --ca cluster --yes --timeout 0.02s')).toMatchObject({ code: 3 });
    expect(controlPlane().spec.rotation.ca).toEqual({ generation: 2 });
  });

  test('it ends when the workers block the rotation', async () => {
    await serve('cp=1');
    reportAtEachPoll([[rotation('Pending')], { reason: 'RotationBlocked', message: 'As it is.' }]);
    expect(await quorate('rotate demo --ca cluster --yes')).toMatchObject({ code: 2 });
  });

  test.each([
    [0, 0, /has been taken back/],
    [1, 2, /is complete/],
  ])('--undo that ends at generation %d exits with %d', async (generation, code, message) => {
    await serve('cp=1');
    change(controlPlane(), { spec: { rotation: { ca: first } } });
    report([rotation('SignWithNew')]);
    reportAtEachPoll([[rotation('Complete', { generation })]]);
    expect(await quorate('rotate demo --ca all --undo --yes')).toMatchObject({
      code,
      stdout: expect.stringMatching(message),
    });
    expect(controlPlane().spec.rotation).toEqual({ ca: { generation: 0 } });
  });

  test('--skip-workload names the present wait', async () => {
    await serve('cp=1');
    report([rotation('TrustBoth', { workloadCutoff: '2025-01-01T00:10:00Z' })]);
    expect(await quorate('rotate demo --ca cluster --skip-workload --yes --no-wait')).toMatchObject({ code: 0 });
    expect(controlPlane().metadata.annotations[SKIP_WAIT_ANNOTATION]).toBe('2025-01-01T00:10:00Z');
  });
});

/** Stands in for the workers: each read of the object finds the next status, and `null` deletes it. */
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

  test('list shows the backups, newest first', async () => {
    await serve();
    expect(await quorate('backup list')).toEqual({ code: 0, stdout: '', stderr: 'No backups in namespace default.\n' });
    put(ETCD_BACKUPS, 'old', { spec: { clusterName: 'demo' }, status: verified });
    put(ETCD_BACKUPS, 'new', {
      spec: { clusterName: 'gone' },
      status: { ...verified, takenAt: '2025-02-01T00:00:00Z' },
    });
    expect((await quorate('backup list')).stdout).toMatch(
      /^NAME .*\nnew +gone .*\nold +demo +Verified +\d+d ago \(2025-01-01T00:00:00Z\) +2 KiB +42 +manual\n$/,
    );
    expect(JSON.parse((await quorate('backup list gone -o json')).stdout).items).toMatchObject([
      { metadata: { name: 'new' } },
    ]);
    expect((await quorate('-n other backup list')).stderr).toBe('No backups in namespace other.\n');
    expect((await quorate('backup list -A')).stdout).toMatch(/^NAMESPACE .*\ndefault +new /);
  });

  test('a cluster that is named list is given as cluster/list', async () => {
    await serve();
    change(etcd(), { spec: { clusterName: 'list', backup: { storage: STORAGE } } });
    expect((await quorate('backup cluster/list --no-wait')).code).toBe(0);
    expect(all(api.state, ETCD_BACKUPS)).toMatchObject([{ spec: { clusterName: 'list' } }]);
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
    expect(stderr).toMatch(
      /revision 42, and was taken \d+d ago \(2025-01-01[^]*Every write since[^]*type the cluster's name/,
    );
    expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringMatching(/created\nBuilding\nCompleted\n$/) });
    const spec = { clusterName: 'demo', replacesClusterID: etcd().status.clusterID, from: { backup: 'good' } };
    expect(all(api.state, ETCD_RESTORES)[0].spec).toEqual(spec);
  });

  test('--to gives the time in UTC, says which times there are, and prints the revision', async () => {
    const restorable = [
      { from: '2025-01-01T00:00:00Z', until: '2025-01-02T00:00:00Z', endedBecause: 'etcd compacted' },
    ];
    change(etcd(), { status: { restorable } });
    expect((await quorate('status demo')).stdout).toMatch(
      /Restorable: +2025-01-01T00:00:00Z to 2025-01-02.*etcd compacted/,
    );
    expect((await quorate('restore demo --to 2025-01-03T00:00Z')).stderr).toContain('The restore is refused unless');
    progress(ETCD_RESTORES, {
      phase: 'Completed',
      point: { time: '2025-01-01T11:59:59.5Z', revision: 77, backup: 'it' },
    });
    const { stdout, stderr } = await quorate('restore demo --yes --to 2025-01-01T13:00+01:00');
    expect(stderr).not.toContain('refused');
    expect(stdout).toContain('Completed (revision 77, as of 2025-01-01T11:59:59.5Z)');
    expect(all(api.state, ETCD_RESTORES)[0].spec.from).toEqual({ time: '2025-01-01T12:00:00Z' });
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
    [' --to 14:05', /no time zone/],
    [' --to latest --from-backup good', /cannot be used with/],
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

  test('stacked etcd says what its restore needs', async () => {
    await serve('cp=1');
    expect(await quorate('restore demo --yes --from-member abc')).toEqual(
      failure(/Set spec.stackedEtcd.backup.storage/),
    );
  });

  test('the stacked etcd of a KubeadmControlPlane is restored by what its EtcdMaintenance reports', async () => {
    await serve('cp=1 kubeadm backups');
    const [{ status }] = all(api.state, { kind: 'EtcdMaintenance' });
    const { stderr } = await quorate(
      `restore demo --yes --no-wait --destroy-first --from-member ${status.members[0].id}`,
    );
    expect(stderr).toContain('Every control-plane machine is destroyed first.');
    expect(all(api.state, ETCD_RESTORES).at(-1).spec).toMatchObject({
      replacesClusterID: status.clusterID,
      destroyFirst: true,
    });
  });

  test('an EtcdCluster under a KubeadmControlPlane is not refused for its kind', async () => {
    await serve('etcd=1 cp=1 kubeadm');
    expect(await quorate('restore demo --yes --from-backup absent')).toEqual(failure(/no EtcdBackup "absent"/));
  });
});

test('the manual lists the exit codes that these commands gave', () => expectListedExits(isRequest));
