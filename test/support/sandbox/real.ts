import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { findGuest } from '../../../tools/sandbox/guest/find.ts';
import { useSandbox } from './e2e.ts';
import { ON_REAL_MACHINES } from '../objects/versions.ts';

/** As `useSandbox`. The tests' own address, as the machines see it, is `GATEWAY` in tools/sandbox/guest/network.ts. */
export function useRealSandbox(options) {
  if (!ON_REAL_MACHINES) throw new Error('Run these tests with: npm run test:real');
  return useSandbox({ probeSeconds: 5, ...options });
}

/** One of a cluster's machines, with `shutDown`, `cutPower`, `powerOn` and `partition`. */
export const guestOf = (cluster, machine) => findGuest(cluster.dir, `${cluster.key.namespace}/${machine}`);

/** Runs a shell script as root inside a machine, and returns its output. */
export async function runIn(cluster, machine, script) {
  const [command, ...args] = guestOf(cluster, machine).enter(['bash', '-ec', script]);
  return (await promisify(execFile)(command, args, { timeout: 120_000, maxBuffer: Infinity })).stdout.trim();
}

/** Only a kubelet that the API server lets in can start a new Pod. */
export async function awaitNewPodOn(cluster, nodeName) {
  const overrides = `--overrides=${JSON.stringify({ spec: { nodeName } })}`;
  await cluster.workloadKubectl(['run', 'later', '--image=busybox:stable', overrides, '--', 'sleep', '600']);
  await cluster.until(`${nodeName} runs a new Pod`, async () => {
    return (await cluster.workloadKubectl(['get', 'pod/later', '--output=jsonpath={.status.phase}'])) === 'Running';
  });
}
