import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import type { Host } from '../host.ts';

/** The directories that each machine has to itself. It shares the others, and their programs, with the real host. */
export const MACHINE_DIRECTORIES = ['/etc', '/home', '/mnt', '/opt', '/root', '/run', '/srv', '/usr/local', '/var'];

const SHIM_DIRECTORY = '/usr/local/sbin';
const SHIMS: Record<string, string[]> = {
  'call.sh': ['systemctl', 'kubeadm'],
  'ip.sh': ['ip'],
  'hostname.sh': ['hostname'],
  'sudo.sh': ['sudo'],
  // Manifests for real machines often call these, and here they would change the real host.
  'skip.sh': `apt apt-get dnf yum zypper snap useradd usermod groupadd service iptables
    hostnamectl timedatectl modprobe sysctl swapoff mount mountpoint umount reboot shutdown`.split(/\s+/),
};

/** etcd 3.4 runs on other processors than amd64 only when it is told to. */
export const ETCD_ENV: Record<string, string> = process.arch === 'arm64' ? { ETCD_UNSUPPORTED_ARCH: 'arm64' } : {};

/** Lays out what a VM's image would bring, and gives the environment of the machine's scripts. */
export function prepareImage(host: Host): Record<string, string> {
  mkdirSync(host.root, { recursive: true, mode: 0o700 });
  for (const directory of [...MACHINE_DIRECTORIES, '/usr/local/bin', '/var/log', '/var/tmp']) {
    mkdirSync(host.path(directory), { recursive: true });
  }
  for (const [file, names] of Object.entries(SHIMS)) {
    const script = readFileSync(new URL(`shims/${file}`, import.meta.url));
    for (const name of names) host.write(`${SHIM_DIRECTORY}/${name}`, script, { mode: 0o755 });
  }
  for (const [version, directory] of Object.entries(host.options.programs.etcd)) {
    const names = ['etcd', 'etcdctl', ...(existsSync(join(directory, 'etcdutl')) ? ['etcdutl'] : [])];
    for (const name of names) link(join(directory, name), host.path(`/opt/etcd/${version}/${name}`));
  }
  return {
    ...ETCD_ENV,
    PATH: [host.path(SHIM_DIRECTORY), host.path('/usr/local/bin'), hostPath()].join(delimiter),
    HOME: host.path('/root'),
    QUORATE_ROOT: host.root,
    QUORATE_HOSTNAME: host.options.name,
    QUORATE_ADDRESS: host.address,
  };
}

export function hostPath(): string {
  return process.env['PATH'] ?? '/usr/bin:/bin';
}

function link(target: string, path: string): void {
  mkdirSync(dirname(path), { recursive: true });
  rmSync(path, { force: true });
  symlinkSync(target, path);
}
