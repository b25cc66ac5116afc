import { expect, test } from 'vitest';
import { machineNumber, nameFromTemplate, numberOf } from '../../../lib/api/machine-names.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';

const cluster = { name: 'prod', uid: 'one' };
const numbers = Array.from({ length: 1000 }, (_, index) => index + 1);

test.each([
  ['{{ .cluster.name }}-{{ .random }}', /^prod-\w{5}$/],
  ['{{.random}}.{{ .kubeadmControlPlane.name }}.{{ .random }}', /^(\w{5})\.main\.\1$/],
  [`${'a'.repeat(58)}{{ .random }}`, /^a{58}\w{5}$/],
  [`${'a'.repeat(70)}-{{ .random }}-x`, /^a{58}[^a]{5}$/],
])('the template %s gives a name like %s', (template, pattern) => {
  expect(nameFromTemplate(template, cluster, 'main', 1)).toMatch(pattern);
});

test('names from a template differ between machines, and between Clusters of one name', () => {
  const namesIn = (uid) =>
    numbers.slice(0, 100).map((n) => nameFromTemplate('{{ .random }}', { ...cluster, uid }, 'a', n));
  expect(new Set([...namesIn('one'), ...namesIn('two')]).size).toBe(200);
});

test('the random part is never taken for a number', () => {
  const names = numbers.map((number) => nameFromTemplate('a-cp-{{ .random }}', cluster, 'a', number));
  expect(names.filter((name) => machineNumber(name) > 0 || /-\d\w*$/.test(name))).toEqual([]);
});

test.each([
  ['prod-x7k2p', '12', 12],
  ['x7k2p-cp-1', '12', 12],
  ['prod-cp-3', undefined, 3],
  ['prod-x7k2p', 'many', 0],
])('%s with the annotation %s has the number %i', (name, value, number) => {
  expect(numberOf({ name, annotations: { [ANNOTATION.machineNumber]: value } })).toBe(number);
});
