import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import {
  filledTemplate,
  guideText,
  guideVariables,
  objectsIn,
  TEMPLATE_PROVIDERS,
} from '../support/objects/cluster-templates.ts';
import { clusterApiDir } from '../support/sandbox/interop.ts';

test.each(TEMPLATE_PROVIDERS)(
  "the guide's clusterctl command gives the objects that were checked for %s",
  (provider) => {
    const home = mkdtempSync(join(tmpdir(), 'quorate-clusterctl-'));
    onTestFinished(() => rmSync(home, { recursive: true }));
    const [, command] = /^(clusterctl generate cluster .*?) > first\.yaml$/ms.exec(guideText('README'));
    // With no kubeconfig, clusterctl has no cluster to ask.
    const env = {
      ...guideVariables(provider),
      HOME: home,
      PATH: clusterApiDir(),
      CLUSTERCTL_DISABLE_VERSIONCHECK: 'true',
    };
    const output = execFileSync('/bin/sh', ['-c', command], { env, encoding: 'utf8', timeout: 120_000 });
    const inNamespace = (object) => ({ ...object, metadata: { ...object.metadata, namespace: 'default' } });
    expect(objectsIn(output)).toEqual(filledTemplate(provider).map(inNamespace));
  },
);
