import type { EtcdCluster } from '../../lib/api/etcd-cluster.ts';
import { ANNOTATION } from '../../lib/api/names.ts';
import { repairPolicy } from '../../lib/api/remediation.ts';
import { kubernetesVersion } from '../../lib/api/versions.ts';
import { renderEtcdCloudConfig, type EtcdMachineInput } from '../../lib/bootstrap/etcd.ts';
import { resolveSecrets } from '../build/host-secrets.ts';
import type { NewMachine } from '../build/machine.ts';
import { openStorage } from '../build/storage-access.ts';
import { keyPairIn } from '../observe/secrets.ts';
import { assemble, orderFor, reserveNumber, storeBootstrapData } from './assembly.ts';
import { patchOwner, type StepContext, type StepDefinition } from './step.ts';

/** The backup that a first machine starts from, and how far its revision is put forward. */
export interface Seed {
  backup: string;
  bump: number;
}

type Args = NewMachine & { start: 'found' | 'join'; seed?: Seed };

export const createEtcdMachine: StepDefinition<Args> = {
  claimed: true,
  describe: ({ machine, start, seed }) =>
    `Create ${machine}${start === 'found' ? ', which starts the etcd cluster' : ''}${seed ? ` from ${seed.backup}` : ''}`,
  onClaim(record, args, context) {
    reserveNumber(record, args, context);
    if (args.start === 'found') record.etcd.founder = args.machine;
  },
  async run(args, context) {
    const { start, seed: _, ...plan } = args;
    const { clients, world, vault } = context;
    const { spec } = context.owner as EtcdCluster;
    const cloudConfig = renderEtcdCloudConfig({
      name: plan.machine,
      spec: { ...spec, bootstrap: await resolveSecrets(clients.kube, world.key.namespace, spec.bootstrap ?? {}) },
      authority: keyPairIn(vault['managed-etcd']),
      start: await startOf(args, context),
    });
    if (start === 'found') await noteFounder(context, plan.machine);
    const order = orderFor(plan, context);
    const { version } = spec.machineTemplate.spec;
    await assemble(context, order, {
      bootstrap: await storeBootstrapData(context, order, cloudConfig),
      version: version && kubernetesVersion(version),
      founder: start === 'found',
    });
  },
};

async function noteFounder(context: StepContext, machine: string): Promise<void> {
  if (context.owner.metadata.annotations?.[ANNOTATION.startingOn] === machine) return;
  await patchOwner(context, { metadata: { annotations: { [ANNOTATION.startingOn]: machine } } });
}

async function startOf({ machine, start, seed }: Args, context: StepContext): Promise<EtcdMachineInput['start']> {
  const { clients, world, owner } = context;
  if (start === 'join') {
    const voters = world.membership.members.filter((member) => !member.learner);
    return { kind: 'join', endpoints: voters.map(({ endpoint }) => endpoint) };
  }
  // etcd derives its cluster ID from the token, so no two clusters may share one.
  const token = `${owner.metadata.uid}-${machine}`;
  if (!seed) return { kind: 'found', token };
  const stored = world.backups.find(({ metadata }) => metadata.name === seed.backup)?.spec.stored;
  if (!stored) throw new Error(`the EtcdBackup ${seed.backup} is gone`);
  const store = await openStorage(clients, world.key.namespace, stored.storage);
  const download = await store.download(stored.path, repairPolicy(owner.spec.remediation).bootTimeoutSeconds);
  return { kind: 'restore', token, download, bump: seed.bump };
}
