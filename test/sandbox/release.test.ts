import { execFileSync } from 'node:child_process';
import { chmodSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { readManagers } from '../../tools/sandbox/managers/components.ts';
import { clusterctlScript, MANAGERS } from '../../tools/sandbox/managers/release.ts';
import { sandboxUp } from '../../tools/sandbox/sandbox.ts';

const MANIFEST = `
apiVersion: apps/v1
kind: Deployment
metadata: { name: manager, namespace: theirs }
spec:
  template:
    spec:
      serviceAccountName: account
      containers:
        - args: ['--address=\${ADDRESS:=:8443}', '--gates=Topology=\${CLUSTER_TOPOLOGY:=false}']
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: { name: hooks }
webhooks:
  - clientConfig: { service: { name: service, path: /validate } }
---
`;

let dir;
const write = (name, text) => writeFileSync(join(dir, name), text, { mode: 0o755 });
const up = (clusterApi) => sandboxUp({ dir: join(dir, 'sandbox'), programs: {}, clusterApi });

beforeEach(() => {
  dir = mkdtempSync(join(tmpdir(), "quorate-it's-"));
  write('clusterctl', '#!/bin/sh\necho "$CLUSTERCTL_DISABLE_VERSIONCHECK" "$@"\n');
  for (const { role, manifest } of MANAGERS) {
    write(role, '');
    write(manifest, MANIFEST);
  }
});
afterEach(() => rmSync(dir, { recursive: true }));

test('up names what the directory lacks, before it makes anything', async () => {
  await expect(up(join(dir, 'absent'))).rejects.toThrow('absent" does not exist');
  await expect(up('')).rejects.toThrow('does not exist');
  await expect(up(join(dir, 'clusterctl'))).rejects.toThrow('is a file');
  chmodSync(join(dir, 'core-manager'), 0o644);
  rmSync(join(dir, 'bootstrap-components.yaml'));
  await expect(up(dir)).rejects.toThrow('has no executable core-manager, no bootstrap-components.yaml.');
  expect(readdirSync(dir)).not.toContain('sandbox');
});

test("a manager gets its Deployment's flags and account, and its webhooks a port of their own", () => {
  const [core, bootstrap] = readManagers(dir, '127.9.0.1', 'CA');
  expect(core).toMatchObject({
    args: ['--address=:8443', '--gates=Topology=true'],
    userName: 'system:serviceaccount:theirs:account',
  });
  expect(bootstrap.webhookPort).not.toBe(core.webhookPort);
  expect(bootstrap.objects.map(({ webhooks }) => webhooks)).toEqual([
    [{ clientConfig: { url: `https://127.9.0.1:${bootstrap.webhookPort}/validate`, caBundle: btoa('CA') } }],
  ]);
});

test.each([
  ['', 'core-components.yaml has no Deployment'],
  ['a: [', 'core-components.yaml is not valid YAML'],
  ['Not Found', 'is not a Kubernetes object'],
  ['a: ${UNSET}', 'has no default for the variable UNSET'],
])('a manifest that says "%s" is refused', (text, error) => {
  write('core-components.yaml', text);
  expect(() => readManagers(dir, '127.9.0.1', 'CA')).toThrow(error);
});

test('clusterctl does not look for a newer version', () => {
  write('wrapper', clusterctlScript(dir));
  expect(execFileSync(join(dir, 'wrapper'), ['a b'], { encoding: 'utf8', env: {} })).toBe('true a b\n');
});
