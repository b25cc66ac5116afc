import type { KubeApi } from '../../../../lib/kube/api.ts';
import type { Host } from '../host.ts';
import type { Plan } from '../kubeadm/plan.ts';
import { keepTrying } from '../patience.ts';
import { servePortForward } from './port-forward.ts';
import { registerNode, registerPod, reportReadiness } from './registration.ts';
import type { Running, StaticPod } from './static-pod.ts';

const PROBE_PERIOD_MS = 1000;
const FAILURE_THRESHOLD = 3;

/** Registers the Node and its mirror Pods through `local`, and from then on keeps their readiness true. */
export async function startKubelet(host: Host, plan: Plan, local: KubeApi, pods: StaticPod[]): Promise<void> {
  const port = await servePortForward(host, plan, pods);
  const needs = pods.find((pod) => pod.component === 'kube-apiserver')?.running?.process;
  await keepTrying(host, { to: `register the Node ${plan.nodeName}`, needs }, async () => {
    const node = await registerNode(host, plan, local, port);
    await Promise.all(pods.map((pod) => registerPod(host, local, node, pod)));
  });

  // The machine's own API server can't report its own death.
  const cluster = plan.admin.connect(plan.endpoint);
  for (const pod of pods) {
    if (!pod.running) continue;
    const report = (ready: boolean): Promise<void> => reportReadiness(cluster, plan.nodeName, pod, ready);
    // It rejects only because the machine stops.
    followReadiness(host, pod.running, report).catch(() => {});
  }
}

async function followReadiness(
  host: Host,
  { process, probe }: Running,
  report: (ready: boolean) => Promise<void>,
): Promise<void> {
  let failures = 0;
  // Unknown after a failed report, which may have been written all the same.
  let reported: boolean | undefined = true;
  while (process.running || reported !== false) {
    await host.sleep(PROBE_PERIOD_MS);
    failures = (await succeeds(probe())) ? 0 : failures + 1;
    host.signal.throwIfAborted();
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
