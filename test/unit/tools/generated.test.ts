import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { generatedFiles } from '../../../scripts/generate.ts';

const ROOT = join(import.meta.dirname, '../../..');
const files = generatedFiles();

test.each(Object.keys(files))('%s is what `npm run generate` writes', (path) => {
  expect(readFileSync(join(ROOT, path), 'utf8')).toBe(files[path]);
});

test('deploy/crds holds nothing else', () => {
  const present = readdirSync(join(ROOT, 'deploy/crds')).map((name) => `deploy/crds/${name}`);
  expect(Object.keys(files)).toEqual(expect.arrayContaining(present));
});

test('every field has a type and a description', () => {
  const rows = files['docs/reference/api.md'].split('\n').filter((line) => line.startsWith('| `'));
  expect(rows).toContain('| `extraArgs[].name` | string, required | The flag, without its leading dashes. |');
  expect(rows.filter((row) => /undefined|\| +\|$/.test(row))).toEqual([]);
});
