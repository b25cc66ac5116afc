import { execFile, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';

/** A network with no way out, in which real kubeadm finds the addresses that it insists on. */

export const ADDRESSES = ['192.0.2.10', '192.0.2.11'];

const UNSHARE = ['--map-root-user', '--net', '--mount', 'sh', '-ec'];
const NETWORK = [
  'ip link set lo up',
  'ip link add eth0 type veth peer name eth1',
  ...ADDRESSES.map((address) => `ip addr add ${address}/24 dev eth0`),
  'ip link set eth0 up',
  'ip link set eth1 up',
  'ip route add default dev eth0',
].join('\n');
const OWN_DIRECTORIES = ['etc', 'run', 'var/lib'];
const ENTER_MACHINE = `for d in ${OWN_DIRECTORIES.join(' ')}; do mount -n --bind "$0/$d" "/$d"; done; exec "$@"`;
const env = { PATH: `${process.env.PATH}:/usr/sbin:/sbin`, HOME: '/run' };

export function canMakeNamespaces() {
  return (
    spawnSync('unshare', [...UNSHARE, `${NETWORK}\nmount -n --bind /etc /etc\ncommand -v nsenter`], { env }).status ===
    0
  );
}

export async function createNamespace(directory) {
  // It lasts for as long as this process keeps the pipe open.
  const holder = spawn('unshare', [...UNSHARE, `${NETWORK}\necho ready\nexec cat`], { env });
  await once(holder.stdout, 'data', { signal: AbortSignal.timeout(30_000) });
  const daemons = [holder];
  const enter = ['--target', String(holder.pid), '--user', '--net', '--preserve-credentials'];

  /** A machine sees its own files in place of the real /etc, /run and /var/lib. */
  function machine(name, files) {
    const root = join(directory, name);
    for (const own of OWN_DIRECTORIES) mkdirSync(join(root, own), { recursive: true });
    for (const { path, content } of files) {
      mkdirSync(dirname(join(root, path)), { recursive: true });
      writeFileSync(join(root, path), content);
    }
    const inside = (command) => [...enter, 'unshare', '--mount', 'sh', '-ec', ENTER_MACHINE, root, ...command];
    return {
      root,
      run: async (...command) =>
        (await promisify(execFile)('nsenter', inside(command), { env, timeout: 90_000 })).stdout,
      start: (...command) => void daemons.push(spawn('nsenter', inside(command), { env, stdio: 'ignore' })),
    };
  }

  async function close() {
    const running = daemons.filter((daemon) => daemon.kill('SIGKILL'));
    await Promise.all(running.map((daemon) => once(daemon, 'exit')));
  }

  return { machine, close };
}
