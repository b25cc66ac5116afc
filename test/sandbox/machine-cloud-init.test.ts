import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { unitPath } from '../../lib/bootstrap/model.ts';
import { timerUnits } from '../../lib/bootstrap/timer.ts';
import { createMachineGroup, SOON } from '../support/programs/machine-group.ts';

const SUCCEED = 'mkdir -p /run/cluster-api && touch /run/cluster-api/bootstrap-success.complete';
let group;
beforeAll(async () => void (group = await createMachineGroup({ etcd: {}, kubernetes: {} })));
afterAll(() => group?.close());

const boot = (name, config, options) => group.boot(name, `#cloud-config\n${stringify(config)}`, options);
const unit = (name, command) => ({
  path: `/etc/systemd/system/${name}.service`,
  content: `[Service]\nExecStart=${command}\nRestart=on-failure\nRestartSec=0.01\n`,
});

test('a service that fails is restarted, and one that is killed stays dead', async () => {
  const machine = boot('services', {
    write_files: [unit('steady', 'sleep 600'), unit('failing', 'false')],
    runcmd: ['systemctl enable --now containerd steady failing', SUCCEED],
  });
  await machine.booted;
  const starts = (name) => machine.children.filter(({ role }) => role === name).length;
  machine.process('steady').kill('SIGKILL');
  // The failing service is the clock.
  const before = starts('failing');
  await expect.poll(() => starts('failing'), SOON).toBeGreaterThan(before + 5);
  expect(starts('steady')).toBe(1);
});

test('a timer repeats its service, even after a failure, until it is stopped', async () => {
  const timer = (name) => timerUnits({ name, description: name, command: 'false', seconds: 0.01 });
  const machine = boot('timers', {
    write_files: ['kept', 'stopped'].flatMap(timer).map(({ name, content }) => ({ path: unitPath(name), content })),
    runcmd: ['systemctl enable --now kept.timer stopped.timer', 'systemctl stop stopped.timer', SUCCEED],
  });
  await machine.booted;
  const starts = (name) => machine.children.filter(({ role }) => role === name).length;
  const [kept, stopped] = [starts('kept'), starts('stopped')];
  await expect.poll(() => starts('kept'), SOON).toBeGreaterThan(kept + 5);
  expect(starts('stopped')).toBe(stopped);
});

test('a stop ends a frozen process, and nothing is left of a command in the background', async () => {
  const machine = boot('frozen', {
    write_files: [unit('steady', 'sleep 600')],
    runcmd: ['systemctl start steady', 'sleep 600 & echo $! > /run/pid', SUCCEED],
  });
  await machine.booted;
  machine.process('steady').kill('SIGSTOP');
  await machine.stop();
  expect(machine.process('steady').signalCode).toBe('SIGTERM');
  const commandLine = () =>
    Promise.try(() => readFileSync(`/proc/${machine.read('run/pid').trim()}/cmdline`, 'utf8')).catch(() => '');
  await expect.poll(commandLine, SOON).toBe('');
});

test('a file stays inside the machine, whatever its path', async () => {
  const machine = boot('dots', { write_files: [{ path: '/../outside', content: 'kept' }], runcmd: [SUCCEED] });
  await machine.booted;
  expect(machine.read('outside')).toBe('kept');
});

test.for([
  ['no-success', { runcmd: ['true'] }, {}, 'did not write /run/cluster-api/bootstrap-success.complete'],
  ['other-verb', { runcmd: ['kubeadm reset'] }, {}, "the sandbox's kubeadm knows only"],
  ['other-address', { runcmd: [SUCCEED] }, { address: 'localhost' }, 'localhost is not a 127.x address'],
])('a boot fails with its cause: %s', async ([name, config, options, message]) => {
  await expect(boot(name, config, options).booted).rejects.toThrow(message);
});
