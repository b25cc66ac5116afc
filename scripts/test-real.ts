// Usage: test-real.ts PROJECT [vitest arguments]. Runs tests on real machines, in a network namespace that they share
// with their sandboxes. It has no uplink, so whatever they need from a registry is fetched here, first.
import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { UserError } from '../lib/process/errors.ts';
import { prepareMachines } from '../tools/sandbox/machines.ts';
import { ensureMinio } from '../tools/sandbox/storage/minio.ts';

try {
  await prepareMachines({ machines: 'real' });
  await ensureMinio();
} catch (error) {
  if (!(error instanceof UserError)) throw error;
  process.stderr.write(`quorate: ${error.message}\n`);
  process.exit(1);
}

const [project, ...args] = process.argv.slice(2);
const prepare = [fileURLToPath(new URL('../test/real/prepare.ts', import.meta.url)), ...args];
if (project === 'real' && spawnSync(process.execPath, prepare, { stdio: 'inherit' }).status !== 0) process.exit(1);

const tests = [process.execPath, fileURLToPath(new URL('test.ts', import.meta.url)), ...process.argv.slice(2)];
const env = { ...process.env, QUORATE_TEST_MACHINES: 'real' };
const withLoopback = ['sh', '-c', 'ip link set lo up && exec "$@"', 'sh'];
process.execve?.('/usr/bin/env', ['env', 'unshare', '--net', ...withLoopback, ...tests], env);
