import { buffer } from 'node:stream/consumers';
import { KubeError } from '../../../lib/kube/api.ts';
import { resource } from '../../../lib/kube/resources.ts';
import { decodeBody } from './kubernetes-protobuf.ts';

/** The part of the Kubernetes API that Quorate and Cluster API use on a workload cluster. */

const KINDS = {
  v1: ['Node', 'Namespace', 'PersistentVolume', 'Pod', 'ConfigMap', 'Secret'],
  'apps/v1': ['DaemonSet', 'Deployment'],
  'rbac.authorization.k8s.io/v1': ['ClusterRole', 'ClusterRoleBinding', 'Role', 'RoleBinding'],
  'storage.k8s.io/v1': ['VolumeAttachment'],
};
const NAMESPACED = ['Pod', 'ConfigMap', 'Secret', 'DaemonSet', 'Deployment', 'Role', 'RoleBinding'];
const RESOURCES = Object.entries(KINDS).flatMap(([version, kinds]) => kinds.map((kind) => resource(version, kind)));
const PATH = /^\/(?:api|apis\/[^/]+)\/v1(?:\/namespaces\/(?<namespace>[^/]+))?\/(?<plural>[^/]+)(?:\/(?<name>[^/]+))?/;

function resourceList(groupVersion) {
  const resources = RESOURCES.filter(({ apiVersion }) => apiVersion === groupVersion).map(({ kind, plural }) => ({
    name: plural,
    singularName: kind.toLowerCase(),
    namespaced: NAMESPACED.includes(kind),
    kind,
    verbs: ['get', 'list', 'watch', 'create', 'update', 'patch', 'delete'],
  }));
  return { apiVersion: 'v1', kind: 'APIResourceList', groupVersion, resources };
}

function group(groupVersion) {
  const preferredVersion = { groupVersion, version: 'v1' };
  return { name: groupVersion.split('/')[0], versions: [preferredVersion], preferredVersion };
}

const GROUPS = Object.keys(KINDS).slice(1);
const DISCOVERY = {
  '/': { paths: ['/api', '/apis'] },
  '/api': { kind: 'APIVersions', versions: ['v1'] },
  '/api/v1': resourceList('v1'),
  '/apis': { apiVersion: 'v1', kind: 'APIGroupList', groups: GROUPS.map(group) },
  ...Object.fromEntries(GROUPS.map((groupVersion) => [`/apis/${groupVersion}`, resourceList(groupVersion)])),
};

export async function serveWorkloadApi(objects, request, response) {
  const reply = (code, body) =>
    response.writeHead(code, { 'content-type': 'application/json' }).end(JSON.stringify(body));
  try {
    const body = await answer(objects, request, response);
    const metadataOnly = request.headers.accept?.includes('as=PartialObjectMetadata');
    if (body) reply(request.method === 'POST' ? 201 : 200, metadataOnly ? metadataOf(body) : body);
  } catch (error) {
    const { status: code = 500, reason = 'InternalError', message } = error;
    reply(code, { apiVersion: 'v1', kind: 'Status', status: 'Failure', code, reason, message });
  }
}

function metadataOf({ metadata, items }) {
  const kind = items ? 'PartialObjectMetadataList' : 'PartialObjectMetadata';
  return { apiVersion: 'meta.k8s.io/v1', kind, metadata, items: items?.map(metadataOf) };
}

async function answer(objects, request, response) {
  const { pathname, searchParams: query } = new URL(request.url, 'https://workload');
  if (pathname in DISCOVERY) return DISCOVERY[pathname];
  const { namespace, plural, name } = PATH.exec(decodeURIComponent(pathname))?.groups ?? {};
  const kind = RESOURCES.find((each) => each.plural === plural);
  if (!kind) throw new KubeError(404, 'NotFound', `${pathname} is not served`);
  const body = async () => decodeBody(kind.kind, await buffer(request));
  if (request.method === 'POST') return objects.create(kind, await body());
  if (request.method === 'DELETE') return objects.delete(kind, { namespace, name });
  // The clients' updates and strategic patches drop no key, so each amounts to a merge patch.
  if (request.method !== 'GET') return objects.patch(kind, { namespace, name }, await body());
  if (name) return objects.require(kind, { namespace, name });

  const selected = selector(kind, namespace, query);
  if (query.has('watch')) return watch(objects, kind, selected, query, response);
  const metadata = { resourceVersion: `${objects.events.length}` };
  return {
    apiVersion: kind.apiVersion,
    kind: `${kind.kind}List`,
    metadata,
    items: objects.list(kind).filter(selected),
  };
}

/** Knows `key`, `key=value` and `key in (a,b)`. */
function selector({ kind }, namespace, query) {
  const terms = (parameter, read) =>
    [...(query.get(parameter) ?? '').matchAll(/([\w./-]+)(?:=([^,]*)| in \(([^)]*)\))?/g)].map(([, key, one, some]) => {
      const values = (one ?? some)?.split(',');
      return (object) => values?.includes(read(object, key)) ?? read(object, key) !== undefined;
    });
  const tests = [
    (object) => object.kind === kind && (!namespace || object.metadata.namespace === namespace),
    ...terms('labelSelector', (object, key) => object.metadata.labels?.[key]),
    ...terms('fieldSelector', (object, path) => path.split('.').reduce((value, key) => value?.[key], object)),
  ];
  return (object) => tests.every((test) => test(object));
}

function watch(objects, { apiVersion, kind }, selected, query, response) {
  const write = (event) => response.write(`${JSON.stringify(event)}\n`);
  const send = (event) => selected(event.object) && write(event);
  response.writeHead(200, { 'content-type': 'application/json' }).flushHeaders();
  if (query.has('sendInitialEvents')) {
    for (const object of objects.list({ kind })) send({ type: 'ADDED', object });
    const annotations = { 'k8s.io/initial-events-end': 'true' };
    const metadata = { resourceVersion: `${objects.events.length}`, annotations };
    write({ type: 'BOOKMARK', object: { apiVersion, kind, metadata } });
  } else objects.events.slice(Number(query.get('resourceVersion'))).forEach(send);
  objects.on('event', send);
  response.once('close', () => objects.off('event', send));
}
