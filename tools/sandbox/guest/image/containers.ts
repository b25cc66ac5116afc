import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, statSync } from 'node:fs';
import { copyFile, mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';

/** The container images that kubeadm asks for, made of the sandbox's programs. */

export interface ContainerImage {
  /** A name without a tag matches every tag. */
  name: string;
  /** Files of the host, which go into /usr/local/bin. */
  programs: string[];
  entrypoint: string[];
  /** A hash of the other fields, for caching. */
  key: string;
}

export interface Descriptor {
  mediaType: string;
  digest: string;
  size: number;
  annotations?: Record<string, string>;
}

export const KUBERNETES_CONTAINERS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kube-proxy'];
export const NAME_ANNOTATION = 'org.opencontainers.image.ref.name';

// kubeadm's Corefile uses the cache's `disable` option, which the pinned CoreDNS is too old to know.
const COREDNS = [
  'sh',
  '-c',
  'grep -v "^ *disable " "$2" >/dev/shm/Corefile && exec coredns -conf /dev/shm/Corefile',
  '-',
];

export function containerImages(
  kubernetes: Record<string, string>,
  etcd: Record<string, string>,
  coredns: string,
): ContainerImage[] {
  const image = (name: string, programs: string[], entrypoint: string[] = []): ContainerImage => {
    const files = programs.map((path) => [path, statSync(path).size, statSync(path).mtimeMs]);
    const key = createHash('sha256').update(JSON.stringify([name, files, entrypoint]));
    return { name, programs, entrypoint, key: key.digest('hex').slice(0, 12) };
  };
  return [
    image('pause', [], ['catatonit', '-P']),
    image('busybox', []),
    image('coredns', [coredns], COREDNS),
    ...Object.entries(etcd).map(([version, directory]) => image(`etcd:${version}-0`, etcdPrograms(directory))),
    ...Object.entries(kubernetes).flatMap(([version, directory]) =>
      KUBERNETES_CONTAINERS.map((name) => image(`${name}:${version}`, [join(directory, name)])),
    ),
  ];
}

export function etcdPrograms(directory: string): string[] {
  return ['etcd', 'etcdctl', 'etcdutl'].map((name) => join(directory, name)).filter((path) => existsSync(path));
}

/** Writes an OCI layout. Its layers are not compressed, because they never leave this host. */
export async function writeImage(layout: string, baseLayer: string, image: ContainerImage): Promise<void> {
  const blobs = join(layout, 'blobs', 'sha256');
  const staged = join(layout, 'staged');
  const bin = join(staged, 'usr', 'local', 'bin');
  for (const directory of [blobs, bin]) await mkdir(directory, { recursive: true });
  for (const program of image.programs) await copyFile(program, join(bin, basename(program)));
  const tar = ['--create', '--mode=755', '--directory', staged, 'usr'];
  const { stdout } = await promisify(execFile)('tar', tar, { encoding: 'buffer', maxBuffer: Infinity });
  await rm(staged, { recursive: true });

  const add = async (type: string, content: Buffer): Promise<Descriptor> => {
    const hash = createHash('sha256').update(content).digest('hex');
    await writeFile(join(blobs, hash), content);
    return { mediaType: `application/vnd.oci.image.${type}`, digest: `sha256:${hash}`, size: content.length };
  };
  const json = (value: object): Buffer => Buffer.from(JSON.stringify(value));
  const layers = [await add('layer.v1.tar', await readFile(baseLayer)), await add('layer.v1.tar', stdout)];
  const config = await add(
    'config.v1+json',
    json({
      os: 'linux',
      architecture: process.arch === 'x64' ? 'amd64' : process.arch,
      rootfs: { type: 'layers', diff_ids: layers.map(({ digest }) => digest) },
      config: { Env: ['PATH=/usr/local/bin:/usr/sbin:/usr/bin'], Entrypoint: image.entrypoint },
    }),
  );
  const mediaType = 'application/vnd.oci.image.manifest.v1+json';
  const manifest = await add('manifest.v1+json', json({ schemaVersion: 2, mediaType, config, layers }));
  const manifests = [{ ...manifest, annotations: { [NAME_ANNOTATION]: image.name } }];
  await writeFile(join(layout, 'oci-layout'), json({ imageLayoutVersion: '1.0.0' }));
  await writeFile(join(layout, 'index.json'), json({ schemaVersion: 2, manifests }));
}
