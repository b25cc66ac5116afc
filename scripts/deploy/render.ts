// Usage: render.ts          rewrites deploy/manifests from the chart
//        render.ts DIR      writes a clusterctl provider repository into DIR
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { parseAllDocuments, stringify } from 'yaml';
import type { KubeObject } from '../../lib/kube/objects.ts';
import { VERSION } from '../../lib/process/version.ts';
import { DEPLOY, runTool } from './tools.ts';

const NAMESPACE = 'quorate-system';
const NOTICE = '# Rendered from deploy/chart by scripts/deploy/render.ts. Do not edit.\n';
const PROVIDER = 'control-plane-quorate';
// Helm would make up a password, which must not end in a file that others use too.
const OWN_PASSWORD = { 'redis.passwordSecret': 'quorate-redis' };

const namespace: KubeObject = {
  apiVersion: 'v1',
  kind: 'Namespace',
  metadata: { name: NAMESPACE, labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } },
};

/** `values` are keyed by their paths, as for `helm --set`. */
export async function renderChart(values: Record<string, unknown> = {}): Promise<KubeObject[]> {
  const sets = Object.entries(values).map(([path, value]) => `--set-json=${path}=${JSON.stringify(value)}`);
  const chart = join(DEPLOY, 'chart');
  const text = await runTool('helm', ['template', 'quorate', chart, `--namespace=${NAMESPACE}`, ...sets]);
  return parseAllDocuments(text, { version: '1.1' }).flatMap((document) => (document.toJS() as KubeObject | null) ?? []);
}

/** Without the CRDs, which are in deploy/crds. */
export async function plainManifests(): Promise<string> {
  return toYaml([namespace, ...(await renderChart({ ...OWN_PASSWORD, 'crds.install': false }))]);
}

/** The content of each file, by its path in the repository. */
export async function providerRepository(): Promise<Record<string, string>> {
  const password = {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'quorate-redis', namespace: NAMESPACE },
    data: { password: '${QUORATE_REDIS_PASSWORD_B64}' },
  };
  const objects = [namespace, password, ...(await renderChart(OWN_PASSWORD))].map((object) => ({
    ...object,
    metadata: { ...object.metadata, labels: { ...(object as KubeObject).metadata.labels, 'cluster.x-k8s.io/provider': PROVIDER } },
  }));
  const release = `${PROVIDER}/v${VERSION}`;
  return {
    [`${release}/control-plane-components.yaml`]: toYaml(objects),
    [`${release}/metadata.yaml`]: readFileSync(join(DEPLOY, 'clusterctl/metadata.yaml'), 'utf8'),
  };
}

function toYaml(objects: KubeObject[]): string {
  const options = { version: '1.1', aliasDuplicateObjects: false, lineWidth: 0 } as const;
  return NOTICE + objects.map((object) => stringify(object, options)).join('---\n');
}

if (import.meta.main) {
  const [, , repository] = process.argv;
  const files = repository ? await providerRepository() : { 'manifests/quorate.yaml': await plainManifests() };
  for (const [path, content] of Object.entries(files)) {
    const file = resolve(repository ?? DEPLOY, path);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, content);
    console.log(file);
  }
}
