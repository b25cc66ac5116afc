import { expect, test } from 'vitest';
import { resolveKind, withCachedContracts } from '../../../lib/kube/contract.ts';
import { SECRETS } from '../../../lib/kube/resources.ts';

test("a provider's version is cached for ten seconds, and a missing CRD is not cached", async () => {
  let [now, served] = [0, undefined];
  const getMetadata = async () => served && { labels: { 'cluster.x-k8s.io/v1beta2': served } };
  const kube = withCachedContracts({ getMetadata }, () => now);
  const versionAt = async (time, versions) => {
    [now, served] = [time, versions];
    return (await resolveKind(kube, 'example.com', 'BoxTemplate'))?.apiVersion;
  };
  expect(await versionAt(0, undefined)).toBeUndefined();
  expect(await versionAt(0, 'v1')).toBe('example.com/v1');
  expect(await versionAt(9999, 'v1_v2')).toBe('example.com/v1');
  expect(await versionAt(10_000, 'v1_v2')).toBe('example.com/v2');
});

test('any other object is read every time', async () => {
  let reads = 0;
  const kube = withCachedContracts({ getMetadata: async () => ({ resourceVersion: `${++reads}` }) });
  await kube.getMetadata(SECRETS, { name: 'a' });
  expect(await kube.getMetadata(SECRETS, { name: 'a' })).toEqual({ resourceVersion: '2' });
});
