import { follow } from '../../../lib/kube/follow.ts';
import type { Event } from '../../../lib/kube/objects.ts';
import { EVENTS } from '../../../lib/kube/resources.ts';
import { SandboxCluster } from './cluster.ts';
import { EXAMPLE, exampleAt, problemsIn, measure, REAL_EXAMPLE, SETTLE_TIMEOUT_MS, summarize } from './upgrade.ts';
import type { Versions } from './versions.ts';
import { startWeb } from './web.ts';

export interface DemoOptions {
  /** The directory of a running sandbox. */
  dir: string;
  from: Versions;
  to: Versions;
  realMachines: boolean;
}

const print = (line: string): void => console.log(line);

/** Creates the example cluster and upgrades it under writes. Returns what went wrong, if anything did. */
export async function runDemo({ dir, from, to, realMachines }: DemoOptions): Promise<string[]> {
  const cluster = new SandboxCluster(dir, { namespace: 'default', name: 'demo' });
  const example = realMachines ? REAL_EXAMPLE : EXAMPLE;
  let started = performance.now();
  const apply = async (versions: Versions, etcdRollout?: object): Promise<void> => {
    started = performance.now();
    await cluster.kubectl(['apply', '-f', '-'], exampleAt(versions, example, etcdRollout));
    await cluster.untilSettled(SETTLE_TIMEOUT_MS * (realMachines ? 4 : 1));
  };
  const stopShowing = showSteps(cluster, ({ involvedObject, message }) => {
    const seconds = ((performance.now() - started) / 1000).toFixed(1);
    print(`  ${seconds.padStart(5)} s  ${involvedObject.kind.padEnd(12)}  ${message}`);
  });
  try {
    print(`\nCreating ${example} with etcd ${from.etcd} and Kubernetes ${from.kubernetes}`);
    await apply(from);
    if (realMachines) print('\nAdding a worker node, with a Pod behind a Service');
    const webUrl = realMachines ? await startWeb(cluster, from.kubernetes) : undefined;
    print(`\nUpgrading to etcd ${to.etcd} and Kubernetes ${to.kubernetes}, while a client writes`);
    const restart = from.etcd === to.etcd ? { after: new Date().toISOString() } : undefined;
    if (restart) print("etcd's version stays the same, so spec.rollout.after asks for its machines to be replaced");
    const report = await measure(cluster, () => apply(to, restart), webUrl);
    print(`\nThe upgrade, as measured\n${summarize(report)}`);
    return problemsIn(report, to);
  } finally {
    await stopShowing();
  }
}

function showSteps({ kube, key }: SandboxCluster, show: (event: Event) => void): () => Promise<void> {
  const shown = new Set<string>();
  const onChange = (event: Event): void => {
    if (event.source?.component !== 'quorate' || shown.has(event.metadata.name)) return;
    shown.add(event.metadata.name);
    show(event);
  };
  const stop = new AbortController();
  const follower = { onList: (events: Event[]) => events.forEach(onChange), onChange, onDelete() {}, onError() {} };
  const following = follow(kube, EVENTS, { namespace: key.namespace }, follower, stop.signal);
  return () => {
    stop.abort();
    return following;
  };
}
