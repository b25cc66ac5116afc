import { mkdtempSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { UserError } from '../../../lib/process/errors.ts';
import { parseDocuments } from '../../../lib/manifests/documents.ts';
import { readManifests } from '../../../lib/manifests/read.ts';
import { writeDocument } from '../../../lib/manifests/write.ts';

const dir = mkdtempSync(join(tmpdir(), 'quorate-manifests-'));
const file = join(dir, 'in.yaml');
afterAll(() => rmSync(dir, { recursive: true }));

function read(content) {
  writeFileSync(file, content);
  return readManifests(file);
}

const A = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'é' }, data: { a: 'one\n\n- two\n---\n  x\n' } };
const B = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'b' }, items: ['x'] };
const LIST = { apiVersion: 'v1', items: [A, B], kind: 'List', metadata: { resourceVersion: '' } };
const [a, b] = [stringify(A), stringify(B)];
const YAML = `${a}---\n${b}`;
const HEAD = 'apiVersion: v1\nkind: X\nmetadata: {}\n';

test.each([
  ['documents', YAML],
  ['CRLF', YAML.replaceAll('\n', '\r\n')],
  ['a byte order mark for each', `\uFEFF${a}---\n\uFEFF${b}`],
  ['UTF-16', Buffer.from(`\uFEFF${YAML.replaceAll('\n', '\r\n')}`, 'utf16le')],
  ['big-endian UTF-16', Buffer.from(`\uFEFF${YAML}`, 'utf16le').swap16()],
  ['empty documents', `---\n\n--- # none\n---\n${a}...\n---\nnull\n---\n${b}---`],
  ['a directive', `%YAML 1.1\n---\n${YAML}`],
  ["kubectl's List", stringify(LIST, { indentSeq: false })],
  ['an indented List', stringify(LIST)],
  ['a List that ends with its items', stringify({ kind: 'List', items: [A, B] })],
  ['a List in a List', stringify({ kind: 'List', items: [LIST] })],
  [
    'a List whose items share an anchor',
    stringify(LIST).replace('- apiVersion: v1', '- apiVersion: &v v1').replace('- apiVersion: v1', '- apiVersion: *v'),
  ],
  ['a JSON List', JSON.stringify(LIST, null, '\t')],
  ['a JSON array', JSON.stringify([A, B])],
  ['JSON objects in a row', `${JSON.stringify(A, null, 2)}\n${JSON.stringify(B)}\n`],
  ['JSON between markers', `${JSON.stringify(A)}\n--- ${JSON.stringify(B)}`],
])('reads %s', async (_, content) => {
  expect(await read(content)).toEqual([A, B]);
});

test.each([
  ['yes', true],
  ['0644', 420],
  ['1.5', 1.5],
  ['2030-01-01T00:00:00Z', '2030-01-01T00:00:00Z'],
  ['12:30', '12:30'],
  ['e5', 'e5'],
  ['.', '.'],
  ['9007199254740993', 9_007_199_254_740_993n],
  ['{ a: 1, <<: [{ a: 2, b: 2 }, { b: 3, c: 3 }] }', { a: 1, b: 2, c: 3 }],
  ['!!omap [a: 1]', [{ a: 1 }]],
  ['{ __proto__: 1 }', JSON.parse('{"__proto__": 1}')],
])('reads %s as Kubernetes does', async (text, value) => {
  expect((await read(`${HEAD}value: ${text}`))[0].value).toEqual(value);
});

const doubling = (wrap) =>
  `${HEAD}a0: &a0 { x: 1 }\n${Array.from({ length: 40 }, (_, n) => `a${n + 1}: &a${n + 1} ${wrap(`*a${n}`)}\n`).join('')}`;

test.each([
  ['nothing', '', /holds no Kubernetes objects/],
  ['an empty List', 'kind: List\nitems: []', /holds no Kubernetes objects/],
  ['prose', 'No resources found.', /line 1: the document is not a Kubernetes object/],
  ['no metadata', `${a}---\nkind: X`, /line 13: .* needs apiVersion, kind and metadata/],
  ['bad YAML', `${HEAD}---\n${HEAD}a: b: c`, /line 8: the document is not valid YAML/],
  ['bad YAML in an item', 'kind: List\nitems:\n- kind: X\n- kind: X\n  a: b: c\n', /line 5: .* not valid YAML/],
  ['cut JSON', JSON.stringify(LIST).slice(0, -9), /not valid/],
  ['a missing marker', HEAD + HEAD, /line 4: .* "apiVersion" twice/],
  ['Latin-1', Buffer.from(a, 'latin1'), /not text in UTF-8/],
  ['UTF-16 with no mark', Buffer.from(HEAD, 'utf16le'), /not text in UTF-8/],
  ['runaway aliases', doubling((alias) => `[${alias}, ${alias}]`), /aliases that expand/],
  ['runaway merges', doubling((alias) => `{ <<: ${alias}, a: ${alias}, b: ${alias} }`), /aliases that expand/],
  ['many aliases of a long text', `${HEAD}a: &a ${'x'.repeat(1e5)}\nb: [${'*a,'.repeat(999)}]`, /aliases that expand/],
  ['an alias of itself', `${HEAD}a: &a [*a]`, /no complete anchor/],
  ['deep flow YAML', `${HEAD}a: ${'['.repeat(1e5)}`, /nested more than 100/],
  ['deep block YAML', '- '.repeat(1e5), /nested more than 100/],
  ['JSON just over the limit', `${'['.repeat(101)}${']'.repeat(101)}`, /nested more than 100/],
  ['JSON with too many values', `[${'1,'.repeat(2_500_000)}1]`, /too many values/],
  ['an alias with no anchor', `${HEAD}a: *hunter2`, /line 4: .* no complete anchor before it.$/],
  ['a merge of a number', `${HEAD}a: { <<: 1 }`, /line 4: .* merges something other/],
  ['deep JSON', `${'{"a":'.repeat(1e5)}1${'}'.repeat(1e5)}`, /nested more than 100/],
])('refuses %s', async (_, content, message) => {
  const error = await read(content).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(UserError);
  expect(error.message).toMatch(message);
});

test('an anchor may be used often', async () => {
  expect((await read(`${HEAD}a: &a { b: c }\nmany: [${'*a,'.repeat(999)}]`))[0].many).toHaveLength(999);
});

test('refuses a file that is too large, endless or missing', async () => {
  writeFileSync(file, HEAD);
  truncateSync(file, 32 * 2 ** 20 + 1);
  await expect(readManifests(file)).rejects.toThrow(/in.yaml is larger than 32 MB/);
  await expect(readManifests('/dev/zero')).rejects.toThrow(/larger than 32 MB/);
  await expect(readManifests(join(dir, 'none'))).rejects.toThrow(/Can't read .*none: ENOENT/);
});

test('any text survives JSON, the YAML that is written for it, and a List of that', async () => {
  const pieces = [
    'yes',
    '0644',
    '0o7',
    '1e3',
    '~',
    '<<',
    '- ',
    ': ',
    ' #',
    '\n',
    '\t',
    '\r',
    ' ',
    '---',
    '"',
    "'",
    '\\',
    '${A}',
    '{{ b }}',
    '\u0085',
    '\u2028',
    '\u007f',
    '\uFEFF',
    'é',
  ];
  const text = fc.array(fc.constantFrom(...pieces), { maxLength: 5 }).map((parts) => parts.join(''));
  const property = fc.property(fc.dictionary(text, fc.oneof(text, fc.array(text))), (data) => {
    const object = { kind: 'X', data };
    const [original] = parseDocuments(JSON.stringify(object), 'in', { templates: true });
    const yaml = writeDocument({ original }).text;
    // Kubernetes refuses some of these, and takes the rest for line breaks.
    expect(yaml).not.toMatch(/[\u007f-\u009f\u2028\u2029\uFEFF]/);
    expect(parseDocuments(yaml, 'out')[0].object).toEqual(object);
    const list = `kind: List\nitems:\n${`- ${yaml.replace(/\n(?=[^\n])/g, '\n  ')}`.repeat(2)}`;
    expect(parseDocuments(list, 'list').map((each) => each.object)).toEqual([object, object]);
  });
  await fc.assert(property, { seed: 9, numRuns: 200 });
});
