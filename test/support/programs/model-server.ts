import { once } from 'node:events';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { modelClients } from '../../../tools/model/clients.ts';
import { KubeError } from '../../../lib/kube/api.ts';
import { credentials } from './backing-services.ts';

const KINDS = 'Cluster Machine ControlPlane KubeadmControlPlane KubeadmConfig EtcdCluster EtcdBackup EtcdRestore';
const kinds =
  `${KINDS} EtcdMaintenance ConfigMap Secret Event Namespace ModelMachineTemplate CustomResourceDefinition`.split(' ');

/** The model's management API over HTTPS. Set `state` to what it serves, and `before` to step in ahead of a request. */
export async function serveModel() {
  const server = createServer((request, response) => {
    const reply = (status, body) => response.writeHead(status).end(JSON.stringify(body));
    answer(served, request).then(
      (body) => reply(200, body),
      ({ status = 500, reason, message }) => reply(status, { reason, message }),
    );
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const files = await credentials(`https://127.0.0.1:${server.address().port}`);
  server.setSecureContext(files.serving);
  const close = () => {
    server.close().closeAllConnections();
    files.remove();
  };
  const served = { ...files, state: undefined, before: undefined, requests: [], close };
  return served;
}

async function answer(served, request) {
  const { method, url } = request;
  const { pathname, searchParams } = new URL(url, 'https://model.invalid');
  served.requests.push(`${method} ${url}`);
  await served.before?.(`${method} ${pathname}`);
  if (pathname === '/version') return { gitVersion: 'v1.34.3' };
  if (/^\/(api|apis\/[^/]+)\/[^/]+$/.test(pathname))
    return {
      resources: kinds.map((kind) => ({ kind, name: `${kind.toLowerCase()}s`, namespaced: kind !== 'Namespace' })),
    };
  const path = /^\/(?:api|apis\/([^/]+))(?:\/([^/]+)(?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/([^/]+))?)?$/;
  const [, group, version, namespace = 'default', plural, name] = path.exec(pathname);
  if (!version) return { versions: [{ groupVersion: `${group}/v1` }] };
  const kind = kinds.find((each) => `${each.toLowerCase()}s` === plural);
  const resource = { kind, apiVersion: group ? `${group}/${version}` : version };
  const { state } = served;
  const { kube } = modelClients(searchParams.has('dryRun') ? { ...state } : state);
  if (method === 'POST') return kube.create(resource, await json(request));
  if (method === 'PATCH') return kube.patch(resource, { name }, await json(request));
  if (method === 'DELETE') return kube.delete(resource, { name }).then(() => ({}));
  const isHere = (object) => object && (object.metadata.namespace ?? 'default') === namespace;
  if (!name) {
    const items = await kube.list(resource, kind === 'Event' ? {} : Object.fromEntries(searchParams));
    return { metadata: {}, items: items.filter(isHere) };
  }
  const object = await kube.get(resource, { name });
  if (!isHere(object)) throw new KubeError(404, 'NotFound', `${plural} "${name}" not found`);
  return object;
}
