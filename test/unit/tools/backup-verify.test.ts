import { expect, test } from 'vitest';
import { bestFor } from '../../../tools/sandbox/verify/programs.ts';
import { encodingOf, objectAt, prefixOf } from '../../../tools/sandbox/verify/stored-objects.ts';

test.each([
  ['3.5.16', '3.5.16'],
  ['3.5.20', '3.5.33'],
  ['v3.4.1', '3.5.33'],
  ['3.6.14', '3.6.5'],
  ['3.7.0', undefined],
  ['3.3.0', undefined],
  [undefined, '3.6.5'],
])('data of %s is read by %s', (writer, reader) => {
  const offered = ['3.5.16', '3.6.5', '3.5.33'].map((version) => ({ version }));
  expect(bestFor(writer, offered)?.version).toBe(reader);
});

test.each([
  ['k8s\0\x0a\x15\x0a\x07apps/v1\x12\x0aDeployment\x12', { as: 'protobuf', apiVersion: 'apps/v1', kind: 'Deployment' }],
  ['{"apiVersion":"a.io/v1","kind":"A"}', { as: 'json', apiVersion: 'a.io/v1', kind: 'A' }],
  ['k8s:enc:kms:v2:vault:\xff\xfe', { as: 'encrypted', provider: 'kms (vault)' }],
  ...['k8s\0', '{"kind":', 'null', '{"apiVersion":1,"kind":"A"}', ''].map((value) => [value, { as: 'unknown' }]),
])('the value %j', (value, encoding) => {
  expect(encodingOf(Buffer.from(value, 'latin1'))).toEqual(encoding);
});

test.each([
  ['/registry/pods/shop/web', 'pods shop web'],
  ['/registry/minions/one.example.com', 'nodes undefined one.example.com'],
  ['/registry/services/specs/shop/web', 'services shop web'],
  ['/registry/a.io/widgets/shop/one', 'widgets.a.io shop one'],
  ['/registry/a.io/widgets/one', 'widgets.a.io undefined one'],
  ['/registry/masterleases/10.0.0.1', undefined],
  ['/registry/health', undefined],
  ['/registry-2/pods/shop/web', undefined],
])('the key %s', (key, expected) => {
  const object = objectAt('/registry', key, { as: 'unknown' });
  expect(object && `${object.resource} ${object.namespace} ${object.name}`).toBe(expected);
});

test("the API server's prefix is found, although other keys end in the same way", () => {
  expect(prefixOf(['/one/a.io/widgets/namespaces/kube-system', '/one/namespaces/kube-system'])).toBe('/one');
  expect(prefixOf(['kept'])).toBeUndefined();
});
