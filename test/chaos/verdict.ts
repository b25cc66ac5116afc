import { expect } from 'vitest';
import { expectSilence, expectWhole } from '../support/e2e.ts';
import { hashes, staleReads, startClients } from './history.ts';

/** Runs `trial` under concurrent clients, then checks their history and the cluster that is left. */
export async function judged(rig, cluster, trial) {
  const stop = await startClients(cluster);
  try {
    await trial();
  } catch (error) {
    await stop().catch(() => {});
    throw error;
  }
  const { operations, acknowledged, lost, failures } = await stop();
  expect(acknowledged).toBeGreaterThan(0);
  expect(lost).toEqual([]);
  expect(operations.filter(({ kind }) => kind === 'write')).not.toEqual([]);
  expect(staleReads(operations)).toEqual([]);

  // A hash covers the revisions since the last compaction, so only those from the same one compare.
  const all = await cluster.until('all members have compacted alike', async () => {
    const found = await hashes(cluster);
    return new Set(found.map(({ compacted }) => compacted)).size === 1 && found;
  });
  expect(all[0].hash).toBeTypeOf('number');
  expect(new Set(all.map(({ hash }) => hash)).size).toBe(1);
  await cluster.settled();
  await expectWhole(cluster);
  await expectSilence(rig, cluster);
  return `${acknowledged} creates, ${failures.length} failed, ${operations.length} register operations`;
}
