import { execFile } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { afterAll, afterEach, beforeAll, expect, onTestFinished } from 'vitest';
import { KubeClient } from '../../../lib/kube/client.ts';
import { parseKubeConfig } from '../../../lib/kube/config.ts';
import { NODES } from '../../../lib/kube/resources.ts';
import { inspectProcess } from '../../../tools/sandbox/processes/proc.ts';
import { layout, sandboxProcesses } from '../../../tools/sandbox/sandbox.ts';
import { ON_REAL_MACHINES } from '../objects/versions.ts';
import { fill } from './backups.ts';
import { guestOf } from './real.ts';
import { nameOf, TestCluster } from './test-cluster.ts';
import { TestSandbox } from './test-sandbox.ts';

const MAIN = join(import.meta.dirname, '../../../services/cli/main.ts');

/**
 * Three sandboxes. One is only the cloud, which runs the machines, the load balancers and the storage. The other two are management
 * clusters, each with an etcd, an API server and a Redis of its own. The second starts when the first has been destroyed.
 */
export function useDisaster(options) {
  const [cloud, first, second] = [new TestSandbox(), new TestSandbox(options), new TestSandbox(options)];
  const running = new Set([first, cloud]);
  let keepFiles = false;
  beforeAll(async () => {
    await cloud.up({ withOperator: false });
    await first.up({ machinesIn: cloud.dir });
  });
  afterEach(({ task }) => void (keepFiles ||= task.result?.state === 'fail'));
  afterAll(async () => {
    for (const sandbox of [second, first, cloud]) if (running.has(sandbox)) await sandbox.down({ keepFiles });
  });
  const quorate = (...args) => quorateIn(second, ...args);
  return {
    first,
    second,
    saveStorageFile: (cluster, kind) => saveStorageFile(cluster, kind, cloud.dir),
    /** Destroys the first management cluster and these clusters' control-plane and etcd machines, and starts the second. */
    async strike(...clusters) {
      const stops = (await Promise.all(clusters.map((cluster) => waysToDestroy(cloud, cluster)))).flat();
      running.delete(first);
      await first.down();
      for (const stop of stops) await stop();
      running.add(second);
      await second.up({ machinesIn: cloud.dir });
    },
    quorate,
    /** Writes ConfigMaps that no snapshot has, and returns their names once a recovery would bring them back. */
    async fillAndAwaitLog(cluster, file) {
      const names = await fill(cluster, 'logged', 2);
      const written = await cluster.workloadKubectl(['get', 'configmaps', '--output=jsonpath={..resourceVersion}']);
      const revision = Math.max(...written.split(' ').map(Number));
      await cluster.until('the log of changes has them', async () => {
        await sleep(10_000);
        const summary = await quorate('recover', cluster.key.name, '--storage', file, '--print');
        return Number(/returns to revision (\d+)/.exec(summary)[1]) >= revision;
      });
      return names;
    },
    /** The cluster of the same name in the second management cluster. */
    recovered({ key }, Cluster = TestCluster) {
      const cluster = new Cluster(second.dir, key);
      onTestFinished(() => cluster.close());
      // Its machines run in the cloud.
      cluster.processes = cluster.processes.bind({ dir: cloud.dir, key });
      return cluster;
    },
  };
}

/** Returns all that the command printed, and throws if it fails. */
export async function quorateIn(sandbox, ...args) {
  const env = { PATH: process.env.PATH, KUBECONFIG: layout(sandbox.dir).kubeconfig };
  const { stdout, stderr } = await promisify(execFile)(process.execPath, [MAIN, ...args], { env }).catch((cause) => {
    throw new Error(`quorate ${args.join(' ')} failed:\n${cause.stderr}${cause.stdout}`, { cause });
  });
  return stderr + stdout;
}

/** Writes the one file that is kept outside the management cluster, as the runbook does. */
export async function saveStorageFile(cluster, kind, directory = cluster.dir) {
  const file = join(directory, `${cluster.key.name}-storage.yaml`);
  const objects = [`${kind}/${cluster.key.name}`, 'secret/backup-storage', 'secret/backup-key'];
  writeFileSync(file, await cluster.kubectl(['get', ...objects, '--output=yaml']));
  return file;
}

async function waysToDestroy(cloud, cluster) {
  const names = [...(await cluster.names('etcd')), ...(await cluster.names('controlPlane'))];
  const pids = sandboxProcesses(cloud.dir).flatMap(({ machine, pid }) => (names.includes(machine) ? pid : []));
  // A timer's process may have ended by itself.
  if (!ON_REAL_MACHINES) return pids.map((pid) => () => inspectProcess(pid) && process.kill(pid, 'SIGKILL'));
  return names.map((name) => {
    const guest = guestOf(cluster, name);
    return async () => {
      await guest.cutPower();
      rmSync(join(layout(cloud.dir).machine(name, cluster.key.namespace), 'disk'), { recursive: true });
    };
  });
}

/** An administrator's kubeconfig, and one with a service account's token. */
export async function credentialsOf(cluster) {
  const admin = await cluster.kubeconfig();
  await cluster.workloadKubectl(['create', 'serviceaccount', 'reader']);
  await cluster.workloadKubectl(['create', 'clusterrole', 'nodes', '--verb=list', '--resource=nodes']);
  await cluster.workloadKubectl([
    'create',
    'clusterrolebinding',
    'nodes',
    '--clusterrole=nodes',
    '--serviceaccount=default:reader',
  ]);
  const token = (await cluster.workloadKubectl(['create', 'token', 'reader', '--duration=2h'])).trim();
  const withToken = admin.replace(/client-certificate-data: .*/, `token: ${token}`).replace(/client-key-data: .*/, '');
  expect(withToken).not.toBe(admin);
  return [admin, withToken];
}

/** Each of the credentials still works, and sees exactly these Nodes. */
export async function expectNodes(credentials, names) {
  for (const text of credentials) {
    const config = parseKubeConfig(text);
    const nodes = await new KubeClient(config).list(NODES).finally(() => config.close());
    expect(new Set(nodes.map(nameOf))).toEqual(new Set(names));
  }
}
