import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import semver from 'semver';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { ensurePrograms } from '../../tools/sandbox/programs/programs.ts';
import { CORRUPT_RUNBOOK, DAMAGE, differing, SOUND_VALUE } from '../support/sandbox/corruption.ts';
import { keyValueClient, newestOfEachMinor } from '../support/programs/etcd-member.ts';
import { etcdData, NEW_CLUSTER } from '../support/objects/machine-inputs.ts';
import { createMachineGroup, SOON } from '../support/programs/machine-group.ts';

const programs = await ensurePrograms();
let group;
beforeAll(async () => void (group = await createMachineGroup(programs)));
afterAll(() => group?.close());

async function shell({ dir, children }, script) {
  const { env } = children.find(({ role }) => role === 'cloud-init');
  const args = ['--norc', '-c', script.replaceAll(' /etc/', ' "$PWD"/etc/')];
  return (await promisify(execFile)('bash', args, { cwd: dir, env, timeout: 120_000 })).stdout;
}

async function boot(name, spec, first?) {
  const start = first ? { kind: 'join', endpoints: [first.clientUrl] } : NEW_CLUSTER;
  const machine = group.boot(`${name}-${spec.version}`, etcdData(spec, start, name));
  await group.certify(machine, first && group.etcd(first.clientUrl));
  if (first) {
    const etcd = group.etcd(first.clientUrl);
    await vi.waitFor(() => etcd.addLearner(`https://${machine.address}:2380`), SOON);
    const { id } = (await etcd.listMembers()).find((member) => member.learner);
    await vi.waitFor(() => etcd.promote(id), SOON);
  }
  await vi.waitFor(() => group.etcd(machine.clientUrl).proveQuorum(), SOON);
  return machine;
}

describe.for(newestOfEachMinor(programs))('etcd %s', (version) => {
  const prefix = semver.satisfies(version, '<3.6') ? 'experimental-' : '';

  test('raises CORRUPT for a damaged member, which the runbook finds, and which then refuses to start', async () => {
    // This only shortens the interval of the check that is on by default.
    const name = prefix + (semver.satisfies(version, '<3.5.10') ? 'corrupt-check-time' : 'compact-hash-check-time');
    // Before 3.6, a member that starts knows its peers only if it has cut its log, as it has in a cluster of any age.
    const spec = {
      version,
      extraArgs: [
        { name, value: '1s' },
        { name: 'snapshot-count', value: '2' },
      ],
    };
    const first = await boot('first', spec);
    await boot('second', spec, first);
    const damaged = await boot('damaged', spec, first);
    const keys = keyValueClient(first.clientUrl);
    onTestFinished(() => keys.close());
    const etcd = group.etcd(first.clientUrl);

    const { header } = await keys.put('key').value(SOUND_VALUE).exec();
    // At the very revision that it has compacted, a member finds no peer's hash to compare with.
    await keys.put('other').value('newer');
    await vi.waitFor(() => shell(damaged, DAMAGE), SOON);
    // An API server would do this every five minutes.
    if (name.includes('compact')) await keys.kv.compact({ revision: header.revision, physical: true });
    await expect.poll(async () => (await etcd.status()).alarms, SOON).toMatchObject([{ type: 'CORRUPT' }]);
    expect(differing(await shell(first, CORRUPT_RUNBOOK.compareHashes))).toEqual([damaged.clientUrl]);

    await shell(damaged, 'systemctl restart etcd');
    await expect.poll(() => damaged.read('etcd.log'), SOON).toContain('found data inconsistency with peers');
    await shell(damaged, 'systemctl stop etcd');
    await shell(first, CORRUPT_RUNBOOK.disarm);
    await keys.put('later').value('written');
    expect(await keys.get('key').string()).toBe(SOUND_VALUE);
  });

  test.skipIf(semver.satisfies(version, '>=3.7'))(
    'takes extraArgs in the spelling of 3.5 over the defaults',
    async () => {
      const extraArgs = [
        { name: 'experimental-initial-corrupt-check', value: 'false' },
        { name: 'experimental-watch-progress-notify-interval', value: '1m' },
      ];
      const machine = await boot('older-flags', { version, extraArgs });
      const flags = machine.commandLine('etcd');
      expect(flags.findLast((flag) => /initial-?corrupt/i.test(flag))).toMatch(/=false$/);
      expect(flags.findLast((flag) => flag.includes('progress-notify'))).toMatch(/=1m$/);
    },
  );

  test.skipIf(prefix)("adds a user's feature gates to the defaults, and lets them win", async () => {
    const extraArgs = [{ name: 'feature-gates', value: 'InitialCorruptCheck=false,LeaseCheckpoint=true' }];
    const gates = /"feature-gates":"(.*?)"/.exec((await boot('gates', { version, extraArgs })).read('etcd.log'))[1];
    expect(gates.split(',')).toEqual(['CompactHashCheck=true', 'InitialCorruptCheck=false', 'LeaseCheckpoint=true']);
  });
});
