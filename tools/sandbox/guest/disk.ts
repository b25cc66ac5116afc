import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { stringify } from 'yaml';
import type { MachineSpec } from '../machine/types.ts';
import { directoryOf } from '../machine/versions.ts';
import type { MachineImage } from '../settings.ts';
import { SEED, type FirstBoot } from './first-boot.ts';
import { etcdPrograms } from './image/containers.ts';
import { giveToGuests } from './image/owners.ts';
import { interfaceOf } from './network.ts';

/** A program of the host, and where a guest sees it, read-only. */
export type Mount = [host: string, guest: string];

const IMAGE_FILES = join(import.meta.dirname, 'image', 'files');

/** Every version of etcd, and the Kubernetes of the Machine's version, as a provider would choose its image. */
export function programMounts({ programs, version }: MachineSpec, image: MachineImage): Mount[] {
  const into = (directory: string, paths: string[]): Mount[] => paths.map((it) => [it, join(directory, basename(it))]);
  const etcd = Object.entries(image.etcd).flatMap(([name, from]) => into(`/opt/etcd/${name}`, etcdPrograms(from)));
  if (version === undefined) return etcd;
  const kubernetes = directoryOf(programs, 'kubernetes', version);
  const node = [join(kubernetes, 'kubeadm'), join(kubernetes, 'kubelet'), programs.tools.kubectl];
  return [...etcd, ...into('/usr/bin', node)];
}

/**
 * Lays out the machine's directory as power-on.sh expects it. `disk/root` holds all that differs from Debian's tree.
 */
export function createDisk(options: MachineSpec, image: MachineImage, mounts: Mount[], firstBoot: FirstBoot): void {
  const { dir, name, address, providerID } = options;
  const root = join(dir, 'disk', 'root');
  const write = (path: string, content: string): void => {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content, { mode: 0o600 });
  };
  symlinkSync(image.root, join(dir, 'image'));
  cpSync(IMAGE_FILES, root, { recursive: true });
  for (const path of ['work', 'mounted', 'containerd', 'kubelet', 'root/var/lib/containerd', 'root/var/lib/kubelet']) {
    mkdirSync(join(dir, 'disk', path), { recursive: true });
  }
  mkdirSync(join(dir, 'log', 'journal'), { recursive: true });
  for (const [, mountPoint] of mounts) write(mountPoint, '');
  for (const [path, content] of Object.entries(firstBoot.settings)) write(path, content);
  mkdirSync(join(root, SEED), { recursive: true });
  // Whatever the umask is, or was when Quorate was installed, the guest's services must be able to read all this.
  execFileSync('chmod', ['-R', 'u=rwX,go=rX', 'disk', 'log'], { cwd: dir });

  const metadata = {
    'instance-id': name,
    'local-hostname': name,
    hostname: name,
    cloud_name: 'sandbox',
    local_ipv4: address,
    provider_id: providerID,
    pod_cidr: interfaceOf(address).podCidr,
  };
  for (const [path, content] of Object.entries(firstBoot.secrets)) write(path, content);
  // prepare-node.sh reads it with sed, so each value is quoted and on one line.
  write(
    `${SEED}/meta-data`,
    stringify(metadata, { defaultStringType: 'QUOTE_DOUBLE', defaultKeyType: 'PLAIN', lineWidth: 0 }),
  );
  for (const part of ['disk', 'log']) giveToGuests(join(dir, part));
}
