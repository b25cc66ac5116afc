import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';

/** The templates in deploy/clusterctl, filled in with the values that their guides set. */

const ROOT = join(import.meta.dirname, '../../..');
const VARIABLE = /\$\{(\w+)(?::=([^}]*))?\}/g;

export const TEMPLATE_PROVIDERS = ['aws', 'docker', 'vsphere'];
export const templatePath = (provider) => join(ROOT, `deploy/clusterctl/cluster-template-${provider}.yaml`);
export const guideText = (page) => readFileSync(join(ROOT, `docs/how-to/first-cluster/${page}.md`), 'utf8');
export const objectsIn = (text) => parseAllDocuments(text, { version: '1.1' }).map((document) => document.toJS());

/** The variables that the shared guide and the provider's own export. The checksum is one that a guide downloads. */
export function guideVariables(provider) {
  const exported = [...(guideText('README') + guideText(provider)).matchAll(/^export (\w+)=(?:'(.*?)'|(\S+))/gm)];
  const variables = Object.fromEntries(exported.map(([, name, quoted, plain]) => [name, quoted ?? plain]));
  return { ...variables, ETCD_SHA256: '1'.repeat(64) };
}

export function filledTemplate(provider) {
  // clusterctl takes these from its command line.
  const flags = { CLUSTER_NAME: 'first', CONTROL_PLANE_MACHINE_COUNT: '3', WORKER_MACHINE_COUNT: '1' };
  const variables = { ...guideVariables(provider), ...flags };
  const text = readFileSync(templatePath(provider), 'utf8').replaceAll(VARIABLE, (_, name, fallback) => {
    const value = variables[name] ?? fallback;
    if (value === undefined) throw new Error(`The guide for ${provider} does not set ${name}.`);
    return value;
  });
  return objectsIn(text);
}

export const specIn = (provider, kind) => filledTemplate(provider).find((object) => object.kind === kind).spec;
