import { spawnSync } from 'node:child_process';
import { globSync, mkdtempSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { GROUP } from '../../lib/api/names.ts';
import { webhookConfigurations } from '../../lib/api/webhook-registration.ts';
import { resolveKind } from '../../lib/kube/contract.ts';
import { CRDS } from '../../lib/kube/resources.ts';
import { startWebhook } from '../../services/webhook/webhook.ts';
import { clusterApiCrds } from '../../tools/sandbox/crds/cluster-api.ts';
import { controlPlane, external } from '../support/objects/api-objects.ts';
import { filledTemplate, specIn, TEMPLATE_PROVIDERS } from '../support/objects/cluster-templates.ts';
import { eventually, memoryLog, startKubernetes } from '../support/programs/backing-services.ts';
import { hasProgram } from '../support/programs/cloud-config-reader.ts';

/**
 * The templates in deploy/clusterctl, judged by an API server with Quorate's CRDs and webhook. The other kinds are
 * judged by their real CRDs if QUORATE_PROVIDER_CRDS names them, and otherwise by CRDs that accept anything.
 */

const REAL_CRDS = process.env.QUORATE_PROVIDER_CRDS;
// A provider adds these labels to its CRDs when it builds a release.
const CONTRACTS = {
  aws: { 'cluster.x-k8s.io/v1beta1': 'v1beta1_v1beta2' },
  docker: { 'cluster.x-k8s.io/v1beta2': 'v1beta2' },
  vsphere: { 'cluster.x-k8s.io/v1beta2': 'v1beta2' },
};

function realCrds(folder) {
  const files = globSync(join(REAL_CRDS, folder, '*.yaml'));
  expect(files, `the CRDs in ${join(REAL_CRDS, folder)}`).not.toEqual([]);
  return files.map((file) => parse(readFileSync(file, 'utf8'), { version: '1.1' }));
}

function openCrd({ apiVersion, kind }) {
  const [group, name] = apiVersion.split('/');
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name, served: true, storage: true, schema }];
  return {
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope: 'Namespaced', names: { kind, plural }, versions },
  };
}

function crdsOf(provider) {
  const others = filledTemplate(provider).filter(({ apiVersion }) => !apiVersion.startsWith(GROUP));
  const crds = REAL_CRDS ? [...realCrds('cluster-api'), ...realCrds(provider)] : others.map(openCrd);
  return crds.map((crd) => ({ ...crd, metadata: { name: crd.metadata.name, labels: CONTRACTS[provider] } }));
}

/** Every `{ apiGroup, kind, name }` in a value. */
function referencesIn(value) {
  if (typeof value !== 'object') return [];
  return 'apiGroup' in value ? [value] : Object.values(value).flatMap(referencesIn);
}

describe('on an API server', () => {
  let k8s, webhook;

  /** From a file of documents, because kubectl would check a List itself and not ask the API server to. */
  function create(namespace, objects, ...flags) {
    const file = join(dirname(k8s.kubeconfig), 'objects.yaml');
    writeFileSync(file, objects.map((object) => `---\n${JSON.stringify(object)}\n`).join(''));
    return k8s.kubectl(['create', '-n', namespace, '--validate=strict', '--warnings-as-errors', ...flags, '-f', file]);
  }

  beforeAll(async () => {
    k8s = await startKubernetes();
    const all = [...clusterApiCrds(), ...TEMPLATE_PROVIDERS.flatMap(crdsOf)];
    const crds = new Map(all.map((crd) => [crd.metadata.name, crd]));
    await Promise.all(crds.values().map((crd) => k8s.kube.create(CRDS, crd)));
    await eventually(() => k8s.kubectl(['get', [...crds.keys()].join()]));
    webhook = await startWebhook({ ...k8s.webhook, kubeconfig: k8s.kubeconfig, port: 0 }, memoryLog().log);
    await create('default', webhookConfigurations(webhook.url, k8s.caCert));
    await eventually(async () => {
      await expect(create('default', [controlPlane(external())], '--dry-run=server')).rejects.toThrow('is empty');
    });
  });
  afterAll(async () => {
    await k8s?.remove();
    await webhook?.close();
  });

  test.each(TEMPLATE_PROVIDERS)(
    'the template for %s is accepted with no warning, and is complete',
    async (provider) => {
      const objects = filledTemplate(provider);
      await k8s.kubectl(`create namespace ${provider}`);
      await create(provider, objects);

      const mode = `get -n ${provider} etcdcluster/first -o jsonpath={.spec.endpointMode}`;
      expect(await k8s.kubectl(mode)).toBe('Stable');

      const references = referencesIn(objects);
      expect(references).toHaveLength(6);
      for (const { apiGroup, kind, name } of references) {
        const isNamed = (it) =>
          it.apiVersion.startsWith(`${apiGroup}/`) && it.kind === kind && it.metadata.name === name;
        expect(objects.filter(isNamed), `${kind} ${name}`).toHaveLength(1);
      }
    },
  );

  test.runIf(REAL_CRDS).each(TEMPLATE_PROVIDERS)(
    "%s's CRDs take a machine made from each template, but no unknown field",
    async (provider) => {
      for (const template of filledTemplate(provider).filter(({ kind }) => kind.endsWith('MachineTemplate'))) {
        const [group] = template.apiVersion.split('/');
        const { apiVersion, kind } = await resolveKind(k8s.kube, group, template.kind.replace(/Template$/, ''));
        const machine = (spec) =>
          create('default', [{ apiVersion, kind, metadata: template.metadata, spec }], '--dry-run=server');
        await machine(template.spec.template.spec);
        await expect(machine({ ...template.spec.template.spec, unheardOf: 1 })).rejects.toThrow(
          'unknown field "spec.unheardOf"',
        );
      }
    },
  );
});

describe.runIf(hasProgram('mkfs.ext4') && hasProgram('blkid')).each(['aws', 'vsphere'])(
  'the data disk on %s',
  (provider) => {
    /** Runs the template's command where files stand in for the disks, and gives each one's label. */
    function boot(labels) {
      const cwd = mkdtempSync(join(tmpdir(), 'quorate-disks-'));
      onTestFinished(() => rmSync(cwd, { recursive: true }));
      const sh = (script) => spawnSync('sh', ['-c', script], { cwd, encoding: 'utf8', timeout: 60_000 });
      const disks = labels.map((label, index) => {
        const disk = join(cwd, `disk-${index}`);
        writeFileSync(disk, '');
        truncateSync(disk, 2 ** 23);
        if (label) sh(`mkfs.ext4 -L ${label} ${disk}`);
        return disk;
      });
      const labelOf = (disk) => `blkid -p -o value -s LABEL ${disk}`;
      const standIns = `lsblk() { ls disk-*; }
      blkid() { if [ "$1" = -L ]; then echo ${labels.join(' ')} | grep -qw "$2"; else command blkid "$@"; fi; }`;
      const { status } = sh([standIns, ...specIn(provider, 'EtcdCluster').bootstrap.bootCommands].join('\n'));
      return { failed: status !== 0, labels: disks.map((disk) => sh(labelOf(disk)).stdout.trim()) };
    }

    test.each([
      ['is formatted wherever it comes', ['', 'root'], ['etcd', 'root'], false],
      ['is left alone at a later boot', ['root', 'etcd', ''], ['root', 'etcd', ''], false],
      ['is missed', ['root'], ['root'], true],
      ['is not guessed among two', ['root', '', ''], ['root', '', ''], true],
    ])('%s', (_, before, labels, failed) => {
      expect(boot(before)).toEqual({ labels, failed });
    });
  },
);
