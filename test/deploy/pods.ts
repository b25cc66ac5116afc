import { mkdirSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'vitest';
import { SECRETS, resource } from '../../lib/kube/resources.ts';
import { eventually } from '../support/programs/backing-services.ts';
import { directory, QUORATE, start } from './processes.ts';

/** What a kubelet would do with one of the chart's Deployments, with a plain process for the container. */

export const DEPLOYMENTS = resource('apps/v1', 'Deployment');

let pods = 0;

/** `overrides` must move whatever the chart opens to loopback. */
export async function startPod({ kube, namespace, programs }, component, overrides) {
  const { spec } = (await kube.get(DEPLOYMENTS, { namespace, name: `quorate-${component}` })).spec.template;
  const [container] = spec.containers;
  const root = directory();
  const name = `${component}-${++pods}`;
  const secret = async (name) => (await kube.get(SECRETS, { namespace, name })).data ?? {};

  const env = {};
  for (const { name: variable, value, valueFrom } of container.env) {
    const { secretKeyRef: key, fieldRef: field } = valueFrom ?? {};
    if (key) env[variable] = Buffer.from((await secret(key.name))[key.key], 'base64').toString();
    else if (field) env[variable] = { 'metadata.name': name, 'metadata.namespace': namespace }[field.fieldPath];
    else env[variable] = value.replace(/\$\((\w+)\)/g, (_, other) => env[other]).replace(/^\/etc\//, `${root}/etc/`);
  }
  Object.assign(env, overrides);
  expect(Object.values(env)).not.toContain('0.0.0.0');
  if (spec.automountServiceAccountToken)
    env.KUBECONFIG = await tokenKubeconfig(kube, namespace, spec.serviceAccountName, root);

  const syncVolumes = async () => {
    for (const mount of container.volumeMounts ?? []) {
      const { secretName, items } = spec.volumes.find((volume) => volume.name === mount.name).secret;
      const data = await secret(secretName);
      project(root, mount.mountPath, items.map(({ key, path }) => [path, Buffer.from(data[key], 'base64')]));
    }
  };
  await eventually(syncVolumes);
  const PATH = `${dirname(programs.tools.redisServer)}:${process.env.PATH}`;
  const running = start([...(container.command ?? QUORATE), ...(container.args ?? [])], { ...env, PATH }, root);
  return { ...running, name, syncVolumes, container };
}

let versions = 0;

/** The files change together, by a swap of one link. */
function project(root, mountPath, files) {
  const version = join(root, `version-${++versions}`);
  mkdirSync(version);
  for (const [path, content] of files) writeFileSync(join(version, path), content);
  mkdirSync(dirname(join(root, mountPath)), { recursive: true });
  symlinkSync(version, `${version}.link`);
  renameSync(`${version}.link`, join(root, mountPath));
}

async function tokenKubeconfig(kube, namespace, account, root) {
  const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${account}/token`;
  const { status } = await kube.call('POST', path, { body: { spec: {} } });
  const { server, caData } = kube.config.getCurrentCluster();
  const kubeconfig = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'pod', cluster: { server, 'certificate-authority-data': caData } }],
    users: [{ name: 'pod', user: { token: status.token } }],
    contexts: [{ name: 'pod', context: { cluster: 'pod', user: 'pod' } }],
    'current-context': 'pod',
  };
  writeFileSync(join(root, 'kubeconfig'), JSON.stringify(kubeconfig));
  return join(root, 'kubeconfig');
}
