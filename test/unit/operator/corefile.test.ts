import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { tagOf } from '../../../functions/kubeadm/addon-images.ts';
import { coreDnsProblem } from '../../../functions/kubeadm/corefile.ts';

const USUAL = [
  'errors',
  'health {\n lameduck 5s\n }',
  'ready',
  'log . {combined} {\n class error\n }',
  'kubernetes cluster.local in-addr.arpa {\n pods insecure\n ttl 30\n }',
  'forward . {$UPSTREAM} {\n failover SERVFAIL\n }',
  'file zone {\n upstream\n }',
  'secondary a.test {\n transfer from 10.0.0.1\n }',
  'template IN TXT {\n answer "{{ .Name }} # \\" }\nproxy"\n }',
  'proxyproto',
  '# proxy . 10.0.0.1 {',
];
const server = (...plugins) => `.:53 {\n${plugins.join('\n')}\n}\n`;

test.each([
  ['v1.12.1', 'v1.14.9', undefined],
  ['1.12.1', 'v1.12.1-eksbuild.2', undefined],
  ['v1.12.1-eksbuild.2', 'v1.12.1_fips', undefined],
  ['v1.99.0', 'v1.99.0-1', undefined],
  ['latest', 'latest', undefined],
  ['', 'v1.12.1', undefined],
  ['v1.12.1', 'latest', 'the tag latest shows no version'],
  ['latest', 'v1.12.1', 'its tag latest shows no version'],
  ['v1.12.1', 'v1.9.3', 'v1.9.3 is older'],
  ['v1.12.1', 'v1.15.0', 'a version after 1.14'],
  ['v1.12.1', 'v2.0.0', 'a version after 1.14'],
])('from the tag %j to %j, the problem is: %s', (from, to, problem) => {
  expect(coreDnsProblem(from, to, server(...USUAL))).toEqual(problem && expect.stringContaining(problem));
});

test('without a Corefile, only the same version will do', () => {
  expect(coreDnsProblem('v1.12.0', 'v1.12.1', undefined)).toContain('has no Corefile');
  expect(coreDnsProblem('v1.12.0', 'v1.12.0-1', undefined)).toBeUndefined();
});

const REFUSED = [
  ['proxy . 10.0.0.1', 'proxy', '1.4.0', '1.5.0'],
  ['auto { no_reload }', 'no_reload', '1.4.0', '1.5.0'],
  ['federation { a b }', 'federation', '1.6.9', '1.7.0'],
  ['kubernetes { upstream }', 'upstream', '1.6.9', '1.7.0'],
  ['kubernetes { "resyncperiod" 1m }', 'resyncperiod', '1.6.9', '1.7.0'],
  ['secondary { transfer to * }', 'transfer', '1.7.1', '1.8.0'],
  ['header { Clear ra }', 'Clear', '1.12.3', '1.12.4'],
  ['forward . 10.0.0.1 { failover SERVFAIL NOERROR }', 'failover', '1.13.1', '1.13.2'],
  ['health { lame_duck 5s }', 'lame_duck', '1.14.3', '1.14.4'],
];

test.each(REFUSED)('"%s" is reported by the name %s, not for %s but for %s', (plugin, name, last, first) => {
  expect(coreDnsProblem('1.3.1', last, server(plugin))).toBeUndefined();
  expect(coreDnsProblem('1.3.1', first, server(plugin))).toContain(`line 2 has "${name}": `);
});

test('the line is found among any other plugins, in any server, with or without braces and with either line end', async () => {
  const layouts = fc.constantFrom(
    (plugins) => server(...plugins),
    (plugins) => `a.test,\nb.test {\n errors\n}\nproxy {\n errors\n}\n${server(...plugins)}`,
    (plugins) => `(shared) {\n${plugins.join('\n')}\n}\n${server('import shared')}`,
    (plugins) => `.:53\n${plugins.join('\n')}`,
  );
  const inputs = [
    fc.shuffledSubarray(USUAL),
    fc.constantFrom(...REFUSED),
    fc.nat(),
    layouts,
    fc.constantFrom('\n', '\r\n'),
  ] as const;
  const property = fc.property(...inputs, (others, [plugin, name], position, layout, end) => {
    const corefile = layout(others.toSpliced(position % (others.length + 1), 0, plugin));
    const line = corefile.split('\n').indexOf(plugin) + 1;
    const problem = coreDnsProblem('1.3.1', '1.14.7', corefile.replaceAll('\n', end));
    expect(problem.match(/line \d+ has "\w+"/g)).toEqual([`line ${line} has "${name}"`]);
  });
  await fc.assert(property, { seed: 17 });
});

test("an image's tag is told from its registry's port and its digest", () => {
  expect(['r.test:5000/coredns', 'coredns@sha256:0a', 'r.test:5000/coredns:v1@sha256:0a'].map(tagOf)).toEqual([
    '',
    '',
    'v1',
  ]);
});
