import type { KubeApi } from '../../../../lib/kube/api.ts';
import { issueCertificate } from '../../../../lib/pki/certificates.ts';
import type { MachineRuntime } from '../runtime.ts';
import { readPair } from '../node/pki.ts';
import type { Plan } from '../node/plan.ts';
import { keepTrying } from '../retry.ts';
import { servePortForward } from './port-forward.ts';
import { registerNode, registerPod, reportReadiness } from './registration.ts';
import type { Running, StaticPod } from './static-pod.ts';

const PROBE_PERIOD_MS = 1000;
const FAILURE_THRESHOLD = 3;

/** This kubelet does not use it, but scripts on the machine read the Node's name from it. */
export async function writeKubeletCertificate(machine: MachineRuntime, { nodeName }: Plan): Promise<void> {
  const { cert, key } = await issueCertificate(readPair(machine, 'ca'), {
    commonName: `system:node:${nodeName}`,
    organization: 'system:nodes',
    usages: ['client'],
    days: 365,
  });
  machine.write('/var/lib/kubelet/pki/kubelet-client-current.pem', `${cert.trim()}\n${key}`);
}

/** Registers the Node and its mirror Pods through `local`, and then keeps their readiness up to date. */
export async function startKubelet(
  machine: MachineRuntime,
  plan: Plan,
  local: KubeApi,
  pods: StaticPod[],
): Promise<void> {
  const port = await servePortForward(machine, plan, pods);
  const needs = pods.find((pod) => pod.component === 'kube-apiserver')?.running?.process;
  await keepTrying(machine, { to: `register the Node ${plan.nodeName}`, needs }, async () => {
    const node = await registerNode(machine, plan, local, port);
    await Promise.all(pods.map((pod) => registerPod(machine, local, node, pod)));
  });

  // The machine's own API server can't report its own death.
  const cluster = plan.admin.connect(plan.endpoint);
  for (const pod of pods) {
    if (!pod.running) continue;
    const report = (ready: boolean): Promise<void> => reportReadiness(cluster, plan.nodeName, pod, ready);
    // This rejects only when the machine stops.
    followReadiness(machine, pod.running, report).catch(() => {});
  }
}

async function followReadiness(
  machine: MachineRuntime,
  { process, probe }: Running,
  report: (ready: boolean) => Promise<void>,
): Promise<void> {
  let failures = 0;
  // Unknown after a failed report, which may have been written all the same.
  let reported: boolean | undefined = true;
  while (process.running || reported !== false) {
    await machine.sleep(PROBE_PERIOD_MS);
    failures = (await succeeds(probe())) ? 0 : failures + 1;
    machine.signal.throwIfAborted();
    const ready = process.running && failures < FAILURE_THRESHOLD;
    if (ready !== reported) reported = (await succeeds(report(ready))) ? ready : undefined;
  }
}

function succeeds(work: Promise<void>): Promise<boolean> {
  return work.then(
    () => true,
    () => false,
  );
}
