import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { convertText } from '../../support/objects/conversion.ts';
import { oldCluster, oldControlPlane, oldEtcd } from '../../support/objects/kubeadm-manifests.ts';

const MAIN = join(import.meta.dirname, '../../../services/cli/main.ts');
const INPUT = [oldCluster(), oldControlPlane(), oldEtcd()].map((object) => stringify(object)).join('---\n');

const quorate = (input, ...flags) =>
  spawnSync(process.execPath, [MAIN, 'convert', ...flags, '-'], { input, encoding: 'utf8' });

test('the command prints manifests and notes apart, and nothing after an error', () => {
  const { documents, notes } = convertText(INPUT, { keepKubeadm: true });
  expect(quorate(INPUT, '--keep-kubeadm')).toMatchObject({
    status: 0,
    stdout: documents.join('---\n'),
    stderr: `${notes.join('\n')}\n`,
  });
  expect(quorate(`${INPUT}    format: bottlerocket\n`)).toMatchObject({
    status: 1,
    stdout: '',
    stderr: expect.stringMatching(/^quorate: .*Bottlerocket.*\n$/),
  });
});

test('a loss fails the command unless it is accepted, and the output is the same', () => {
  const lossy = `${INPUT}    proxy: { httpProxy: proxy.example }\n`;
  const { status, stdout, stderr } = quorate(lossy);
  expect([status, stderr]).toEqual([4, expect.stringMatching(/\.proxy is not carried[^]*--accept-loss/)]);
  expect(stdout).toContain('kind: EtcdCluster');
  expect(quorate(lossy, '--accept-loss')).toMatchObject({ status: 0, stdout });
});

test.each([
  ['will be refused', INPUT.replace('replicas: 3', 'replicas: 2')],
  ['There is no', 'kind: Secret\n'],
])('no flag accepts "%s"', (message, input) => {
  expect(quorate(input, '--accept-loss')).toMatchObject({ status: 2, stderr: expect.stringContaining(message) });
});
