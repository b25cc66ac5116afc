import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { parse } from 'yaml';
import { CONFIG_MAPS } from '../../../lib/kube/resources.ts';
import { layout, sandboxEnv } from '../../../tools/sandbox/sandbox.ts';
import { storageSecrets } from '../../../tools/sandbox/storage/secrets.ts';
import { expectConsistent, useSandbox } from '../../support/sandbox/e2e.ts';
import { plainNames } from '../../../tools/simulator/cluster/plain-names.ts';
import { asList, clusterObjects } from '../../support/objects/manifests.ts';
import { SANDBOX_STORAGE } from '../../support/sandbox/backups.ts';
import { TO } from '../../support/objects/versions.ts';

const { sandbox, test } = useSandbox();

/** As a kubectl plug-in, with the environment that `sandbox env` gives. */
function quorate(cluster, line, input = '') {
  const { bin, state } = layout(sandbox.dir);
  const args = ['quorate', '-n', cluster.key.namespace, ...line.split(' ')];
  const env = { ...process.env, ...sandboxEnv(sandbox.dir), KUBECACHEDIR: join(state, 'kubectl') };
  return new Promise((resolve) => {
    const done = (error, stdout, stderr) => resolve({ code: error?.code ?? 0, stdout, stderr });
    execFile(join(bin, 'kubectl'), args, { env }, done).stdin.end(input);
  });
}

async function succeeds(...args) {
  const result = await quorate(...args);
  expect(result.code, result.stdout + result.stderr).toBe(0);
  return result.stdout;
}

// A plan lists no role bindings. How often these run depends on an election, and on which of two steps comes first.
const UNCOUNTED = /^(GrantRole|MoveLeader|SyncKubeadmConfig):/;
const CHANGES_MACHINES = /^(Create\w+Machine|AddLearner|PromoteLearner|DeleteMachine|RemoveMember):/;
// Each is one chain of steps that depend on each other. Which machine goes first within it is a race.
const CHAINS = [
  /^(Create\w+Machine|DeleteMachine|PublishEndpoints|CopyEndpoints|LiftHold|AnnounceUpgradeComplete):/,
  /^(AddLearner|PromoteLearner|PublishEndpoints|RemoveMember|ClearUpgradeComplete):/,
];

const reasonOf = (step) => step.split(':')[0];
const withMachine = (step) =>
  `${reasonOf(step)} ${CHANGES_MACHINES.test(step) ? plainNames(step).match(/\w+-\d+/)[0] : ''}`;
const counted = (steps) =>
  steps
    .filter((step) => !UNCOUNTED.test(step))
    .map(withMachine)
    .sort();

/** Plans, applies, and holds the plan against the Events that follow. */
async function planAndApply(cluster, shape) {
  const manifests = asList(...clusterObjects(cluster.key.name, shape));
  const [earlier, owners] = [await cluster.steps(), await cluster.owners()];
  const [plan] = JSON.parse(await succeeds(cluster, 'plan -f - -o json', manifests)).items;
  expect((await cluster.owners()).map(({ spec }) => spec)).toEqual(owners.map(({ spec }) => spec));

  // So that no worker acts between two writes of the one apply.
  if (owners.length > 1) await cluster.pause('cluster');
  await cluster.kubectl(['apply', '-f', '-'], manifests);
  if (owners.length > 1) await cluster.pause('cluster', false);
  await succeeds(cluster, `rollout status ${cluster.key.name} --timeout 5m`);
  const planned = plan.steps.map(({ reason, message }) => `${reason}: ${message}`);
  const real = (await cluster.steps()).slice(earlier.length);
  expect(counted(real)).toEqual(counted(planned));
  for (const chain of CHAINS) {
    const inOrder = (steps) => steps.filter((step) => chain.test(step)).map(reasonOf);
    expect(inOrder(real)).toEqual(inOrder(planned));
  }
  return plan;
}

describe.concurrent('the command line', () => {
  test('with external etcd, the steps are those that were planned', async ({ apply }) => {
    const cluster = await apply('planned');
    await planAndApply(cluster, { etcd: { replicas: 3 } });
    const upgrade = { etcd: { replicas: 3, version: TO.etcd }, controlPlane: { version: TO.kubernetes } };
    const { machines, faultTolerance } = await planAndApply(cluster, upgrade);
    expect(machines).toMatchObject({ etcd: { replaced: 3 }, controlPlane: { replaced: 1 }, spare: 4 });
    expect(machines.peak).toBe(cluster.peak.etcd + cluster.peak.controlPlane);
    expect(faultTolerance).toEqual({ now: 1, lowest: 1, after: 1 });
    await expectConsistent(cluster);

    const status = await succeeds(cluster, 'status planned --check');
    for (const name of await cluster.voters()) expect(status).toMatch(new RegExp(`${name} .* ${TO.etcd} +healthy`));
    expect(await succeeds(cluster, 'kubeconfig planned')).toBe(await cluster.kubeconfig());
    const [bundle] = parse(await succeeds(cluster, 'report planned')).clusters;
    expect(bundle.events).toHaveLength((await cluster.steps()).length);
    expect(bundle.machines).toHaveLength(4);

    const even = await quorate(cluster, 'plan -f -', asList(...clusterObjects('planned', { etcd: { replicas: 2 } })));
    expect(even).toMatchObject({ code: 1, stderr: expect.stringMatching(/would refuse EtcdCluster planned: .*odd/) });
    const elsewhere = { key: { namespace: 'not-yet' } };
    const anew = asList(...clusterObjects('anew', { controlPlane: { replicas: 3 } }));
    expect(await succeeds(elsewhere, 'plan -f -', anew)).toMatch(/Create anew-\w{8}-cp-3/);
  });

  test('with stacked etcd too; a paused rollout waits, and a restart replaces the machine', async ({ create }) => {
    const cluster = await create('stacked', {});
    await succeeds(cluster, 'rollout pause stacked');
    await cluster.edit('controlPlane', { version: TO.kubernetes });
    await cluster.waitsFor('controlPlane', 'RolloutPaused');
    const waited = await quorate(cluster, 'rollout status stacked --timeout 5s');
    expect(waited).toMatchObject({ code: 3, stdout: expect.stringContaining('rollout resume') });
    const upgrade = { controlPlane: { version: TO.kubernetes } };
    const held = await quorate(cluster, 'plan -f -', asList(...clusterObjects('stacked', upgrade)));
    expect(held).toMatchObject({ code: 2, stdout: expect.stringContaining('RolloutPaused') });
    expect(cluster.created.controlPlane).toHaveLength(1);

    await planAndApply(cluster, { controlPlane: { ...upgrade.controlPlane, rollout: { paused: false } } });
    await succeeds(cluster, 'rollout restart stacked');
    await succeeds(cluster, 'rollout status stacked --timeout 5m');
    expect((await cluster.names('controlPlane')).map(plainNames)).toEqual(['stacked-cp-3']);
  });

  test('a restore brings back what a backup holds', async ({ apply }) => {
    const shape = { etcd: { backup: { continuous: false, storage: SANDBOX_STORAGE } } };
    const cluster = await apply('saved', shape);
    const { secretAccessKey } = storageSecrets(layout(sandbox.dir));
    await cluster.settled();
    const labels = { mine: '' };
    const write = (name) =>
      cluster.workload((api) => api.create(CONFIG_MAPS, { metadata: { namespace: 'default', name, labels } }));

    await write('kept');
    expect(await succeeds(cluster, 'backup saved --name first --timeout 2m')).toMatch(/Verified: revision \d+/);
    await write('lost');
    expect(await succeeds(cluster, 'status saved')).toMatch(/Last backup: +first/);
    expect((await quorate(cluster, 'restore saved --from-backup first')).code).toBe(4);
    expect(await succeeds(cluster, 'restore saved --from-backup first --yes --timeout 5m')).toMatch(/Completed\n$/);
    await succeeds(cluster, 'rollout status saved --timeout 2m');
    const left = await cluster.workload((api) => api.list(CONFIG_MAPS, { labelSelector: 'mine' }));
    expect(left.map(({ metadata }) => metadata.name)).toEqual(['kept']);
    expect(await succeeds(cluster, 'report saved --messages')).not.toContain(secretAccessKey);

    const upgrade = asList(...clusterObjects('saved', { ...shape, controlPlane: { version: TO.kubernetes } }));
    expect(await succeeds(cluster, 'plan -f -', upgrade)).toMatch(/Create the backup[^]*Create saved-\w{8}-cp-/);
  });
});
