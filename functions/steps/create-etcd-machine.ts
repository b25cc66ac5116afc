import type { EtcdCluster } from '../../lib/api/etcd-cluster.ts';
import { kubernetesVersion } from '../../lib/api/versions.ts';
import { renderEtcdCloudConfig } from '../../lib/cloud-config/etcd.ts';
import { resolveSecrets } from '../build/host-secrets.ts';
import type { NewMachine } from '../build/machine.ts';
import { keyPairIn } from '../observe/secrets.ts';
import { assemble, orderFor, reserveNumber, storeBootstrapData } from './assembly.ts';
import type { StepDefinition } from './step.ts';

export const createEtcdMachine: StepDefinition<NewMachine & { start: 'found' | 'join' }> = {
  claimed: true,
  describe: ({ machine, start }) => `Create ${machine}${start === 'found' ? ', which starts the etcd cluster' : ''}`,
  onClaim(record, args, context) {
    reserveNumber(record, args, context);
    if (args.start === 'found') record.etcd.founder = args.machine;
  },
  async run({ start, ...plan }, context) {
    const { ports, world, vault } = context;
    const { spec, metadata } = context.owner as EtcdCluster;
    const voters = world.membership.members.filter((member) => !member.learner);
    const cloudConfig = renderEtcdCloudConfig({
      name: plan.machine,
      spec: { ...spec, bootstrap: await resolveSecrets(ports.kube, world.key.namespace, spec.bootstrap ?? {}) },
      authority: keyPairIn(vault['managed-etcd']),
      start:
        start === 'found'
          ? // etcd derives its cluster ID from the token, so no two clusters may share one.
            { kind: 'found', token: `${metadata.uid}-${plan.machine}` }
          : { kind: 'join', endpoints: voters.map(({ endpoint }) => endpoint) },
    });
    const order = orderFor(plan, context);
    const { version } = spec.machineTemplate.spec;
    await assemble(context, order, {
      bootstrap: await storeBootstrapData(context, order, cloudConfig),
      version: version && kubernetesVersion(version),
      founder: start === 'found',
    });
  },
};
