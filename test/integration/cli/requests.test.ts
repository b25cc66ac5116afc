import { Readable } from 'node:stream';
import { beforeEach, describe, expect, test, vi } from 'vitest';
import { all, remove } from '../../../tools/model/objects.ts';
import { ETCD_BACKUPS } from '../../../lib/api/etcd-backup.ts';
import { ETCD_RESTORES } from '../../../lib/api/etcd-restore.ts';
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
    const { stderr } = await quorate(`restore demo --yes --no-wait --from-member ${status.members[0].id}`);
    expect(stderr).toContain('Every control-plane machine is destroyed first.');
    expect(all(api.state, ETCD_RESTORES).at(-1).spec.replacesClusterID).toBe(status.clusterID);
  });

  test('an EtcdCluster under a KubeadmControlPlane is not refused for its kind', async () => {
    await serve('etcd=1 cp=1 kubeadm');
    expect(await quorate('restore demo --yes --from-backup absent')).toEqual(failure(/no EtcdBackup "absent"/));
  });
});

test('the manual lists the exit codes that these commands gave', () => expectListedExits(isRequest));
