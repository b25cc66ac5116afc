import { expect } from 'vitest';
import { runningVersions } from '../../tools/sandbox/demo/probes.ts';
import { expectRunning, expectNoWrites, expectConsistent } from '../support/sandbox/e2e.ts';
import { hashes, overwrittenWrites, staleReads, startClients } from './history.ts';

async function agreedHash(cluster) {
  // A hash covers the revisions since the last compaction, so only those from the same one compare.
  const all = await cluster.until('all members have compacted alike', async () => {
    const found = await hashes(cluster);
    return new Set(found.map(({ compacted }) => compacted)).size === 1 && found;
  });
  expect(all).toEqual(all.map(() => all[0]));
  return all[0].hash;
}

/** Runs `change` under concurrent clients, then checks their history and the cluster that is left. */
export async function checkUnderLoad(sandbox, cluster, change) {
  const hashBefore = await agreedHash(cluster);
  const stop = await startClients(cluster);
  try {
    await change();
  } catch (error) {
    await stop().catch(() => {});
    throw error;
  }
  const { operations, acknowledged, lost, failures } = await stop();
  expect(acknowledged).toBeGreaterThan(0);
  expect(lost).toEqual([]);
  expect(operations.filter(({ kind }) => kind === 'write')).not.toEqual([]);
  expect(staleReads(operations)).toEqual([]);
  expect(overwrittenWrites(operations)).toEqual([]);

  expect(await agreedHash(cluster)).not.toBe(hashBefore);
  await cluster.settled();
  await expectConsistent(cluster);
  const [etcd, { spec }] = [await cluster.get('etcd'), await cluster.get('controlPlane')];
  expectRunning({ running: await runningVersions(cluster) }, { etcd: etcd?.spec.version, kubernetes: spec.version });
  await expectNoWrites(sandbox, cluster);
  return `${acknowledged} creates, ${failures.length} failed, ${operations.length} register operations`;
}
