import { readFileSync, symlinkSync } from 'node:fs';
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { WRITING_PHASES } from '../../../../lib/kubeadm/existing-data.ts';
import type { MachineRuntime } from '../runtime.ts';
import { startKubelet, writeKubeletCertificate } from '../kubelet/kubelet.ts';
import type { StaticPod } from '../kubelet/static-pod.ts';
import { keepTrying } from '../retry.ts';
import { directoryOf } from '../versions.ts';
import { startApiServer } from './api-server.ts';
import { checkSigningCertificate, useAdminConf, writeAdminConf } from './ca-bundle.ts';
import { installClusterObjects, PHASES } from './cluster-objects.ts';
import { planInit, planJoin, type Plan } from '../node/plan.ts';
import { prepareOwnEtcdCa } from './rke2-like.ts';
import { pullEtcdImage, startStackedEtcd, writeEtcdManifest } from './stacked-etcd.ts';

const KUBECTL = '/usr/local/bin/kubectl';

/** The commands that prepare a restore of stacked etcd, or a join while the cluster has two CAs. */
const PREPARATIONS = new Map([
  ['init phase etcd local', writeEtcdManifest],
  ['config images pull', pullEtcdImage],
  ['join phase control-plane-prepare kubeconfig', writeAdminConf],
]);

/** Simulates `kubeadm init` and `kubeadm join`, because the real one refuses a loopback address. */
export async function kubeadm(machine: MachineRuntime, args: string[]): Promise<void> {
  const options = { config: { type: 'string' }, 'skip-phases': { type: 'string' } } as const;
  const { values, positionals } = parseArgs({ args, strict: false, options });
  const [verb, subcommand, ...words] = positionals;
  const phase = WRITING_PHASES.find((name) => verb === 'init' && name === words.join('/'));
  const prepare = PREPARATIONS.get(positionals.join(' '));
  const isKnown = prepare || phase || ((verb === 'init' || verb === 'join') && subcommand !== 'phase');
  if (!isKnown || typeof values.config !== 'string') {
    throw new Error(
      "the sandbox's kubeadm knows only `init --config FILE` and `join --config FILE`, " +
        `and of init's phases ${WRITING_PHASES.join(', ')}`,
    );
  }
  const text = readFileSync(resolve(machine.root, values.config.replace(/^\/dev\/fd\/7\//, '')), 'utf8');
  const plan = await (verb === 'join' ? planJoin : planInit)(machine, text);
  if (prepare) return prepare(machine, plan);
  if (typeof values['skip-phases'] === 'string') plan.node.skipPhases = values['skip-phases'].split(',');
  if (!phase) return setUpControlPlane(machine, plan);
  const kube = plan.admin.connect(`${machine.address}:${plan.port}`);
  return keepTrying(machine, { to: `run the phase ${phase}` }, () => PHASES[phase](kube, plan));
}

async function setUpControlPlane(machine: MachineRuntime, plan: Plan): Promise<void> {
  const { cluster, admin } = plan;
  // A machine that can't finish must not get as far as adding a member to etcd.
  directoryOf(machine.options.programs, 'kubernetes', cluster.kubernetesVersion);
  checkSigningCertificate(machine, plan);
  await writeAdminConf(machine, plan);
  if (plan.kind === 'join') await useAdminConf(machine, plan);
  await writeKubeletCertificate(machine, plan);
  // The commands that follow kubeadm may need kubectl.
  if (!machine.has(KUBECTL)) symlinkSync(machine.options.programs.tools.kubectl, machine.path(KUBECTL));

  const ownCa = machine.options.distribution === 'rke2-like' && !cluster.etcd.external;
  const shareCa = ownCa ? await prepareOwnEtcdCa(machine, plan) : undefined;
  const etcd = cluster.etcd.external
    ? { access: cluster.etcd.external, pods: [] }
    : await startStackedEtcd(machine, plan);
  const apiServer = await startApiServer(machine, plan, etcd.access);
  await machine.options.onServing?.();

  const kube = admin.connect(`${machine.address}:${plan.port}`);
  await startKubelet(machine, plan, kube, [...etcd.pods, apiServer, ...idlePods(plan)]);
  // kubeadm-config comes last, so that whoever sees it finds all that a join needs.
  await keepTrying(machine, { to: "write the cluster's objects", needs: apiServer.running?.process }, async () => {
    await shareCa?.(kube);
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
