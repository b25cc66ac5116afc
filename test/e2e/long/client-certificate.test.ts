import { existsSync, writeFileSync } from 'node:fs';
import { expect } from 'vitest';
import { expectRenewedInPlace, fileOn, LIFETIME_SECONDS } from '../../support/sandbox/client-renewal.ts';
import { useSandbox } from '../../support/sandbox/e2e.ts';

const { test } = useSandbox();
const UNIT = 'renew-etcd-client';

test("an API server's client certificate for etcd is renewed in place, and a machine whose timer fails is replaced", async ({
  apply,
}) => {
  const cluster = await apply('renewed', {
    etcd: { certificates: { lifetimeSeconds: LIFETIME_SECONDS } },
    controlPlane: { replicas: 2 },
  });
  await cluster.until('the second machine is created', () => cluster.created.controlPlane.length === 2);
  const [kept, broken] = cluster.created.controlPlane;
  const breakTimer = async () => {
    await cluster.until('it has its timer', () =>
      existsSync(fileOn(cluster, broken, `/etc/systemd/system/${UNIT}.timer`)),
    );
    writeFileSync(fileOn(cluster, broken, `/etc/kubernetes/${UNIT}.sh`), 'exit 1\n');
    await cluster.until('it is deleted', () => cluster.history.includes(`deleting ${broken}`));
  };

  await Promise.all([expectRenewedInPlace(cluster, kept, 'controlPlane'), breakTimer()]);
  await cluster.replaced(broken);
  expect(await cluster.steps()).toContainEqual(expect.stringMatching(`Delete ${broken}.*due for renewal`));
  expect(cluster.created.controlPlane).toHaveLength(3);
  expect(cluster.created.etcd).toHaveLength(1);
});
