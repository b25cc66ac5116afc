import { expect } from 'vitest';
import { measure, summarize, unexpectedFailures } from '../../../tools/sandbox/demo/upgrade.ts';
import { webProblemsIn, startWeb } from '../../../tools/sandbox/demo/web.ts';
import { expectRunning, expectConsistent } from './e2e.ts';
import { asList, exampleObjects } from '../objects/manifests.ts';
import { FROM, TO } from '../objects/versions.ts';

/** Creates a cluster from a file in `deploy/examples/real-machines`. `specs` has changes to it, by kind. */
export async function createExample(cluster, example, specs = {}) {
  const objects = exampleObjects(`real-machines/${example}`, cluster.key.name);
  for (const object of objects) Object.assign(object.spec, specs[object.kind]);
  await cluster.kubectl(['apply', '-f', '-'], asList(...objects));
  await cluster.settled();
}

/** Adds a worker node, and upgrades the cluster under a client that writes and one that asks a Pod. */
export async function expectSmoothUpgrade(cluster, upgrade) {
  const url = await startWeb(cluster, FROM.kubernetes);
  const before = structuredClone(cluster.created);
  const report = await measure(cluster, () => upgrade().then(() => cluster.settled()), url);
  console.log(summarize(report));

  expect(report.acknowledged).toBeGreaterThan(0);
  expect(report.lost).toEqual([]);
  expect(unexpectedFailures(report)).toEqual([]);
  expect(webProblemsIn(report.web)).toEqual([]);
  expectRunning(report, { ...TO, etcd: before.etcd.length > 0 ? TO.etcd : FROM.etcd });
  await expectConsistent(cluster);
  for (const role of ['etcd', 'controlPlane']) {
    // Each machine was replaced exactly once.
    expect(cluster.created[role]).toHaveLength(2 * before[role].length);
    expect(new Set(cluster.created[role].slice(before[role].length))).toEqual(new Set(await cluster.names(role)));
  }

  const kubectl = (...args) => cluster.workloadKubectl(args);
  const nodes = await kubectl('get', 'nodes', '-o', 'jsonpath={.items[*].status.nodeInfo.kubeletVersion}');
  const upgraded = before.controlPlane.map(() => TO.kubernetes);
  expect(nodes.split(' ').sort()).toEqual([FROM.kubernetes, ...upgraded]);
  await kubectl('-n', 'kube-system', 'rollout', 'status', 'daemonset/kube-proxy');
  expect(await kubectl('-n', 'kube-system', 'get', 'daemonset/kube-proxy', '-o', 'wide')).toContain(TO.kubernetes);
  const byName = () => kubectl('exec', 'deployment/web', '--', 'wget', '-qO-', '-T3', 'web.default.svc.cluster.local');
  expect(await cluster.until('the Service is found by its name', byName)).toMatch(/^web-/);
}
