// Fails if folders import each other in a cycle, type imports included. oxlint finds only cycles between files.
import { globSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** For each file or folder, the siblings that it imports, each with one file that does so. */
const imports = new Map<string, Map<string, string>>();

for (const file of globSync('{lib,functions,services,tools}/**/*.{ts,js}')) {
  for (const [, specifier = ''] of readFileSync(file, 'utf8').matchAll(/(?:from |import\()'(\.[^']+)'/g)) {
    const [from, to] = [file.split('/'), join(dirname(file), specifier).split('/')];
    const depth = from.findIndex((part, index) => part !== to[index]) + 1;
    const [importer, imported] = [from.slice(0, depth).join('/'), to.slice(0, depth).join('/')];
    imports.set(importer, (imports.get(importer) ?? new Map<string, string>()).set(imported, file));
  }
}

function pathBack(start: string, at: string, visited = new Set<string>()): string[] | undefined {
  for (const [next, file] of imports.get(at) ?? []) {
    const rest = next === start ? [] : visited.has(next) ? undefined : pathBack(start, next, visited.add(next));
    if (rest) return [`  ${file} imports ${next}`, ...rest];
  }
  return undefined;
}

for (const folder of imports.keys().filter((path) => !/\.[jt]s$/.test(path))) {
  const cycle = pathBack(folder, folder);
  if (!cycle) continue;
  console.error([`${folder} is part of an import cycle:`, ...cycle].join('\n'));
  process.exitCode = 1;
}
