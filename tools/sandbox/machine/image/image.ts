import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import type { MachineRuntime } from '../runtime.ts';

/** The directories that each machine has to itself. It shares the others, and their programs, with the real host. */
export const MACHINE_DIRECTORIES = ['/etc', '/home', '/mnt', '/opt', '/root', '/run', '/srv', '/usr/local', '/var'];

const SHIM_DIRECTORY = '/usr/local/sbin';
const SHIMS: Record<string, string[]> = {
  'call.sh': ['systemctl', 'kubeadm', 'iptables', 'iptables-restore', 'ss'],
  'curl.sh': ['curl'],
  'ctr.sh': ['ctr'],
  'ip.sh': ['ip'],
  'hostname.sh': ['hostname'],
  'sudo.sh': ['sudo'],
  // Manifests for real machines often call these, and here they would change the real host.
  'skip.sh': `apt apt-get dnf yum zypper snap useradd usermod groupadd service
    hostnamectl timedatectl modprobe sysctl swapoff mount mountpoint umount reboot shutdown`.split(/\s+/),
};

/** etcd 3.4 runs on other processors than amd64 only when it is told to. */
export const ETCD_ENV: Record<string, string> = process.arch === 'arm64' ? { ETCD_UNSUPPORTED_ARCH: 'arm64' } : {};

/** Lays out what a VM's image would bring, and returns the environment of the machine's scripts. */
export function prepareImage(machine: MachineRuntime): Record<string, string> {
  mkdirSync(machine.root, { recursive: true, mode: 0o700 });
  for (const directory of [...MACHINE_DIRECTORIES, '/usr/local/bin', '/var/log', '/var/tmp']) {
    mkdirSync(machine.path(directory), { recursive: true });
  }
  for (const [file, names] of Object.entries(SHIMS)) {
    const script = readFileSync(new URL(`shims/${file}`, import.meta.url));
    for (const name of names) machine.write(`${SHIM_DIRECTORY}/${name}`, script, { mode: 0o755 });
  }
  for (const [version, directory] of Object.entries(machine.options.programs.etcd)) {
    const names = ['etcd', 'etcdctl', ...(existsSync(join(directory, 'etcdutl')) ? ['etcdutl'] : [])];
    for (const name of names) link(join(directory, name), machine.path(`/opt/etcd/${version}/${name}`));
  }
  const realPrograms = [machine.path('/usr/local/bin'), hostPath()].join(delimiter);
  return {
    ...ETCD_ENV,
    PATH: [machine.path(SHIM_DIRECTORY), realPrograms].join(delimiter),
    QUORATE_REAL_PATH: realPrograms,
    HOME: machine.path('/root'),
    QUORATE_ROOT: machine.root,
    QUORATE_HOSTNAME: machine.options.name,
    QUORATE_ADDRESS: machine.address,
    QUORATE_PUBLIC_ADDRESS: machine.options.publicAddress ?? '',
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
