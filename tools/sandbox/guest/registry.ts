import { createReadStream, existsSync, readFileSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import Fastify from 'fastify';
import { NAME_ANNOTATION, type Descriptor } from './image/containers.ts';
import { REGISTRY } from './network.ts';

const PATH = /([^/]+)\/(?:manifests|blobs)\/([^/]+)$/;

/**
 * Serves OCI layouts to the guests' containerd. It goes by the last part of an image's name, so that any
 * `imageRepository` works. A layout may appear or change at any time, and an earlier one hides a later one.
 */
export async function serveImages(layouts: string[]): Promise<void> {
  const app = Fastify();
  app.get<{ Params: { '*': string } }>('/v2/*', (request, reply) => {
    const [, name = '', reference = ''] = PATH.exec(request.params['*']) ?? [];
    const isNamed = ({ annotations = {} }: Descriptor): boolean =>
      [name, `${name}:${reference}`].includes(basename(annotations[NAME_ANNOTATION] ?? '/'));
    const isDigest = /^sha256:[0-9a-f]{64}$/.test(reference);
    const manifest = layouts.flatMap(manifestsIn).find((it) => (isDigest ? it.digest === reference : isNamed(it)));
    const digest = isDigest ? reference : manifest?.digest;
    const file = digest && layouts.map((layout) => join(layout, 'blobs', ...digest.split(':'))).find(existsSync);
    if (!file) return reply.code(404).send();
    return reply
      .type(manifest?.mediaType ?? 'application/octet-stream')
      .headers({ 'docker-content-digest': digest, 'content-length': statSync(file).size })
      .send(createReadStream(file, { highWaterMark: 1 << 20 }));
  });
  await app.listen(REGISTRY);
}

function manifestsIn(layout: string): Descriptor[] {
  const index = join(layout, 'index.json');
  return existsSync(index) ? (JSON.parse(readFileSync(index, 'utf8')) as { manifests: Descriptor[] }).manifests : [];
}
