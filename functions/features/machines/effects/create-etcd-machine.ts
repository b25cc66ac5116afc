import type { EtcdCluster } from '../../../../lib/api/etcd-cluster.ts';
import { ANNOTATION } from '../../../../lib/api/names.ts';
import { repairPolicy } from '../../../../lib/api/remediation.ts';
import { kubernetesVersion } from '../../../../lib/api/versions.ts';
import { renderEtcdBootstrapData, type EtcdMachineInput } from '../../../../lib/bootstrap/etcd.ts';
import { annotateOwner, type StepContext, type StepDefinition } from '../../../effects/step.ts';
import type { StepArguments } from '../../../model/step.ts';
import type { World } from '../../../model/world.ts';
import { resolveSecrets } from '../../../observe/host-secrets.ts';
import { keyPairIn } from '../../../observe/secrets.ts';
import { storeBootstrapData } from './bootstrap-secret.ts';
import { createMachineObjects, planOf, reserveNumber } from './parts.ts';
import { clusterToken, snapshotRestore } from './snapshot-restore.ts';

type Args = StepArguments['create-etcd-machine'];

export const createEtcdMachine: StepDefinition<Args> = {
  claimed: true,
  describe: ({ machine, start, seed }) =>
    `Create ${machine}${start === 'found' ? ', which starts the etcd cluster' : ''}${seed ? ` from ${seed.backup}` : ''}`,
  onClaim(record, args, context) {
    reserveNumber(record, args, context);
    if (args.start === 'found') record.etcd.founder = args.machine;
  },
  async run(args, context) {
    const { start, seed: _, ...machine } = args;
    const { clients, world, secrets } = context;
    const { spec } = context.owner as EtcdCluster;
    const bootstrap = await resolveSecrets(
      clients.kube,
      world.key.namespace,
      spec.bootstrap ?? {},
      world.controlPlane?.spec.version,
    );
    const ca = keyPairIn(secrets['managed-etcd']);
    const boot = await clients.memberPki.issueBootCertificate(ca, {
      machine: args.machine,
      serves: start === 'found',
      bootTimeoutSeconds: repairPolicy(spec.remediation).bootTimeoutSeconds,
    });
    const data = renderEtcdBootstrapData({
      name: args.machine,
      spec: { ...spec, bootstrap },
      caCert: ca.cert,
      boot,
      start: await startOf(args, context),
    });
    if (start === 'found') await annotateFirstMachine(context, args.machine);
    const plan = planOf(machine, context);
    // Many providers choose the image by this. The control plane's is no part of the revision, so its upgrade replaces nothing.
    const version = spec.machineTemplate.spec.version ?? controlPlaneVersion(world);
    await createMachineObjects(context, plan, {
      ...(await storeBootstrapData(context, plan, data, boot.cert)),
      version: version && kubernetesVersion(version),
      isFirst: start === 'found',
    });
  },
};

/** A version that a machine has booted with comes before the spec's, for which there may be no image. */
function controlPlaneVersion({ machines, controlPlane }: World): string | undefined {
  const booted = machines.controlPlane.filter(({ nodeName }) => nodeName !== undefined);
  return booted.toSorted((a, b) => a.createdAt - b.createdAt).at(-1)?.version ?? controlPlane?.spec.version;
}

/** A record that has to be rebuilt learns from this that the machine may still appear. */
async function annotateFirstMachine(context: StepContext, machine: string): Promise<void> {
  if (context.owner.metadata.annotations?.[ANNOTATION.startingOn] === machine) return;
  await annotateOwner(context, { [ANNOTATION.startingOn]: machine });
}

async function startOf({ machine, start, seed }: Args, context: StepContext): Promise<EtcdMachineInput['start']> {
  const { world } = context;
  if (start === 'join') {
    const voters = world.etcd.members.filter((member) => !member.learner);
    return { kind: 'join', endpoints: voters.map(({ endpoint }) => endpoint) };
  }
  if (!seed) return { kind: 'found', token: clusterToken(context, machine) };
  const oldEndpoints = world.record.etcd.restore?.replaces.endpoints;
  return { kind: 'restore', ...(await snapshotRestore(context, machine, seed)), oldEndpoints };
}
