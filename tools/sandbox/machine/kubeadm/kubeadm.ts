import { readFileSync, symlinkSync } from 'node:fs';
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { WRITING_PHASES } from '../../../../lib/kubeadm/existing-data.ts';
import type { Host } from '../host.ts';
import { startKubelet } from '../kubelet/kubelet.ts';
import type { StaticPod } from '../kubelet/static-pod.ts';
import { keepTrying } from '../patience.ts';
import { directoryOf } from '../versions.ts';
import { startApiServer } from './api-server.ts';
import { installClusterObjects, PHASES } from './cluster-objects.ts';
import { planInit, planJoin, type Plan } from './plan.ts';
import { prepareOwnEtcdAuthority } from './rke2-like.ts';
import { startStackedEtcd } from './stacked-etcd.ts';

const KUBECTL = '/usr/local/bin/kubectl';

/** Plays `kubeadm init` and `kubeadm join`, because the real one refuses a loopback address. */
export async function kubeadm(host: Host, args: string[]): Promise<void> {
  const options = { config: { type: 'string' }, 'skip-phases': { type: 'string' } } as const;
  const { values, positionals } = parseArgs({ args, strict: false, options });
  const [verb, subcommand, ...words] = positionals;
  const phase = WRITING_PHASES.find((name) => verb === 'init' && name === words.join('/'));
  if ((verb !== 'init' && verb !== 'join') || (subcommand === 'phase' && !phase) || typeof values.config !== 'string') {
    throw new Error(
      "the sandbox's kubeadm knows only `init --config FILE` and `join --config FILE`, " +
        `and of init's phases ${WRITING_PHASES.join(', ')}`,
    );
  }
  const text = readFileSync(resolve(host.root, values.config.replace(/^\/dev\/fd\/7\//, '')), 'utf8');
  const plan = await (verb === 'init' ? planInit : planJoin)(host, text);
  if (typeof values['skip-phases'] === 'string') plan.node.skipPhases = values['skip-phases'].split(',');
  if (!phase) return setUpControlPlane(host, plan);
  const kube = plan.admin.connect(`${host.address}:${plan.port}`);
  return keepTrying(host, { to: `run the phase ${phase}` }, () => PHASES[phase](kube, plan));
}

async function setUpControlPlane(host: Host, plan: Plan): Promise<void> {
  const { cluster, admin } = plan;
  // A machine that can't finish must not get as far as adding a member to etcd.
  directoryOf(host.options.programs, 'kubernetes', cluster.kubernetesVersion);
  host.write('/etc/kubernetes/admin.conf', admin.kubeconfig(plan.endpoint));
  // The commands after kubeadm use it with that file.
  if (!host.has(KUBECTL)) symlinkSync(host.options.programs.tools.kubectl, host.path(KUBECTL));

  const ownAuthority = host.options.distribution === 'rke2-like' && !cluster.etcd.external;
  const shareAuthority = ownAuthority ? await prepareOwnEtcdAuthority(host, plan) : undefined;
  const etcd = cluster.etcd.external ? { access: cluster.etcd.external, pods: [] } : await startStackedEtcd(host, plan);
  const apiServer = await startApiServer(host, plan, etcd.access);
  await host.options.onServing?.();

  const kube = admin.connect(`${host.address}:${plan.port}`);
  await startKubelet(host, plan, kube, [...etcd.pods, apiServer, ...idlePods(plan)]);
  // kubeadm-config comes last, so that whoever sees it finds all that a join needs.
  await keepTrying(host, { to: "write the cluster's objects", needs: apiServer.running?.process }, async () => {
    await shareAuthority?.(kube);
    if (plan.kind === 'init') await installClusterObjects(kube, plan);
  });
}

/** Nothing is scheduled in a sandbox cluster, so these two exist only as Pods. */
function idlePods({ cluster }: Plan): StaticPod[] {
  return ['kube-controller-manager', 'kube-scheduler'].map((component) => ({
    component,
    image: `${cluster.imageRepository}/${component}:${cluster.kubernetesVersion}`,
  }));
}
