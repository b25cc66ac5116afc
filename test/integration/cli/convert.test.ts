import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { parseDocuments } from '../../../lib/manifests/documents.ts';
import { convert } from '../../../tools/convert/convert.ts';
import { oldCluster, oldControlPlane, oldEtcd } from '../../support/objects/kubeadm-manifests.ts';

test('the command prints manifests and notes apart, and nothing after an error', () => {
  const main = join(import.meta.dirname, '../../../services/cli/main.ts');
  const quorate = (input) =>
    spawnSync(process.execPath, [main, 'convert', '--keep-kubeadm', '-'], { input, encoding: 'utf8' });
  const input = [oldCluster(), oldControlPlane(), oldEtcd()].map((object) => stringify(object)).join('---\n');
  const { documents, notes } = convert(parseDocuments(input, 'in', { templates: true }), { keepKubeadm: true });
  expect(quorate(input)).toMatchObject({ status: 0, stdout: documents.join('---\n'), stderr: `${notes.join('\n')}\n` });
  const failed = quorate(`${input}    format: bottlerocket\n`);
  expect(failed).toMatchObject({
    status: 1,
    stdout: '',
    stderr: expect.stringMatching(/^quorate: .*Bottlerocket.*\n$/),
  });
});
