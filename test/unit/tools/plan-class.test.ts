import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { planFiles } from '../../../services/cli/actions/plan.ts';
import { printNote } from '../../../services/cli/output/terminal.ts';
import { run } from '../../support/objects/conversion.ts';
import { oldClass } from '../../support/objects/kubeadm-class.ts';

vi.mock('../../../services/cli/output/terminal.ts', { spy: true });

test('plan takes a converted ClusterClass alone, and says that it predicts nothing', async () => {
  const directory = mkdtempSync(join(tmpdir(), 'quorate-plan-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const file = join(directory, 'class.json');
  writeFileSync(file, JSON.stringify(run([oldClass().ClusterClass]).ClusterClass));
  vi.mocked(printNote).mockReturnValue();
  expect(await planFiles({ namespace: 'default' }, { filename: [file] })).toBe(2);
  expect(printNote).toHaveBeenCalledExactlyOnceWith([expect.stringMatching(/ClusterClass .*can't be predicted/)]);
});
