import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { PROVIDERS, type Need, type Provider } from '../tools/doctor/providers.ts';

/** The lines of the table in docs/reference/providers.md, from what `quorate doctor` knows. */
export function providersTable(): string[] {
  return ['| Provider | Evidence | Why | What to do |', '| --- | --- | --- | --- |', ...PROVIDERS.flatMap(rowsOf)];
}

function rowsOf({ name, needs }: Provider): string[] {
  const guide = `../how-to/first-cluster/${name.toLowerCase()}.md`;
  const hasGuide = existsSync(join(import.meta.dirname, '../docs/reference', guide));
  const heading = hasGuide ? `[${name}](${guide}) | Read; template checked` : `${name} | Read`;
  const cells = needs.length === 0 ? ['No need of its own was found. | '] : needs.map(cellsOf);
  return cells.map((need, index) => `| ${index === 0 ? heading : ' | '} | ${need} |`);
}

function cellsOf({ machines, fact, remedy }: Need): string {
  return `${fact}${machines === 'all' ? ' This affects stacked etcd too.' : ''} | ${remedy}`;
}
