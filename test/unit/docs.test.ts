import { existsSync, globSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';

const pages = globSync(['*.md', 'docs/**/*.md']);
const prose = (page) => readFileSync(page, 'utf8').replaceAll(/^ *```.*?^ *```$/gms, '');
const matches = (text, pattern) => [...text.matchAll(pattern)].map(([, found]) => found);

/** The anchors that GitHub gives to a page's headings. */
const anchorsOf = (page) =>
  matches(prose(page), /^#+ (.+)$/gm).map((heading) =>
    heading
      .toLowerCase()
      .replaceAll(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

const linksOf = (page) =>
  matches(prose(page), /\]\((?!https?:)([^)]+)\)/g).map((link) =>
    link.startsWith('#') ? page + link : join(dirname(page), link),
  );

function expectToResolve(files, targetsOf) {
  const targets = files.flatMap((file) => targetsOf(file).map((target) => ({ file, target })));
  const broken = targets.filter(({ target }) => {
    const [path, anchor] = target.split('#');
    return !existsSync(path) || (anchor && !anchorsOf(path).includes(anchor));
  });
  expect(targets).not.toEqual([]);
  expect(broken).toEqual([]);
}

test('every relative link in the manual leads to a file, and to a heading in it', () => {
  expectToResolve(pages, linksOf);
});

test('every source path that the manual names exists', () => {
  const path = /`((?:bin|deploy|docs|functions|lib|scripts|services|test|tools)\/[\w./-]*)`/g;
  expectToResolve(pages, (page) => matches(prose(page), path));
});

test('every page of the manual that code names exists', () => {
  const code = globSync(['*.yml', '{deploy,functions,lib,scripts,services,test,tools}/**/*.{ts,js,sh,yaml,json,txt}']);
  expectToResolve(code, (file) => matches(readFileSync(file, 'utf8'), /\b(docs\/[\w/-]+\.md(?:#[\w-]+)?)/g));
});

test("the manual's index links to every page", () => {
  const linked = ['docs/README.md', ...linksOf('docs/README.md')];
  expect(pages.filter((page) => page.startsWith('docs/') && !linked.includes(page))).toEqual([]);
});
