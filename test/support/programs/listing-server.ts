import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/**
 * Lists and watches of the objects that a test puts in, and nothing else of an API server. It has no
 * KubeadmControlPlanes.
 */
export async function startListingServer() {
  const objects = new Map();
  const watches = new Set();
  const log = [];
  let refusal;
  const server = createServer((request, response) => {
    const url = new URL(request.url, 'http://localhost');
    const query = url.searchParams;
    if (refusal) return void response.writeHead(403).end(JSON.stringify({ reason: 'Forbidden', message: refusal }));
    if (url.pathname.endsWith('kubeadmcontrolplanes')) return void response.writeHead(404).end();
    const wants = (object) => isSelected(object, url);
    if (!query.has('watch')) {
      const list = { items: [...objects.values()].filter(wants), metadata: { resourceVersion: `${log.length}` } };
      return void response.end(JSON.stringify(list));
    }
    const watch = { response, tell: (event) => wants(event.object) && response.write(`${JSON.stringify(event)}\n`) };
    response.flushHeaders();
    log.slice(Number(query.get('resourceVersion'))).forEach(watch.tell);
    watches.add(watch);
    const timer = setTimeout(() => watches.delete(watch) && response.end(), Number(query.get('timeoutSeconds')) * 1000);
    response.on('close', () => (watches.delete(watch), clearTimeout(timer)));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const dir = mkdtempSync(join(tmpdir(), 'quorate-test-'));
  const kubeconfig = join(dir, 'kubeconfig');
  const cluster = { server: `http://127.0.0.1:${server.address().port}`, 'insecure-skip-tls-verify': true };
  const contexts = [{ name: 'test', context: { cluster: 'test', user: 'test' } }];
  const [clusters, users] = [[{ name: 'test', cluster }], [{ name: 'test', user: {} }]];
  writeFileSync(kubeconfig, JSON.stringify({ clusters, users, contexts, 'current-context': 'test' }));

  const change = (type, given) => {
    const object = structuredClone(given);
    object.metadata.resourceVersion = `${log.length + 1}`;
    const id = [object.kind, object.metadata.namespace, object.metadata.name].join();
    if (type === 'DELETED') objects.delete(id);
    else objects.set(id, object);
    log.push({ type, object });
    for (const { tell } of watches) tell(log.at(-1));
  };
  return {
    kubeconfig,
    watches,
    put: (...given) => given.forEach((object) => change('MODIFIED', object)),
    remove: (...given) => given.forEach((object) => change('DELETED', object)),
    /** With no message, it serves again. */
    refuse(message?) {
      refusal = message;
      if (message) server.closeAllConnections();
    },
    close() {
      server.close().closeAllConnections();
      rmSync(dir, { recursive: true });
    },
  };
}

function isSelected({ kind, metadata, spec, involvedObject, source }, { pathname, searchParams }) {
  const [, namespace = metadata.namespace] = /namespaces\/([^/]+)/.exec(pathname) ?? [];
  const label = searchParams.get('labelSelector');
  const fields = [
    `spec.clusterName=${spec?.clusterName}`,
    `source=${source?.component}`,
    `involvedObject.kind=${involvedObject?.kind}`,
    `involvedObject.name=${involvedObject?.name}`,
  ];
  return (
    pathname.endsWith(`/${kind.toLowerCase()}s`) &&
    namespace === metadata.namespace &&
    (!label || label in metadata.labels) &&
    (searchParams.get('fieldSelector')?.split(',') ?? []).every((field) => fields.includes(field))
  );
}
