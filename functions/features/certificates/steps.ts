import { MACHINES } from '../../../lib/api/cluster-api.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import type { EtcdApi } from '../../../lib/etcd/api.ts';
import { certificateMessage, type Message } from '../../../lib/etcd/messages.ts';
import type { MemberCertificateOrder } from '../../../lib/etcd/member-pki.ts';
import { API_SERVERS } from '../../../lib/kubeadm/renew-etcd-client.ts';
import { annotateOwner, machineNamed, type StepContext, type StepDefinitions } from '../../effects/step.ts';
import { acceptedKeyOf, bootCertificateOf, lifetimeSecondsOf, messageRoute } from '../../model/member-certificates.ts';
import { memberAt } from '../../model/members.ts';
import type { Refusal } from '../../model/step.ts';
import { dialMember } from '../../observe/etcd.ts';
import { casIn } from '../../observe/key-ring.ts';
import { keyPairIn } from '../../observe/secrets.ts';

/** No part of a message is quoted, because anyone could have written it. A name here is that of a Machine that exists. */
const REFUSALS: Record<Refusal['why'], (machine?: string) => string> = {
  gone: () => 'a request from a Machine that is gone',
  forged: (machine) => `a message in the name of ${machine} that is malformed or not signed by the right key`,
  replayed: (machine) => `a further request for ${machine}, which has been answered already`,
  expired: (machine) => `a request from ${machine}, whose boot certificate has expired`,
};

export const certificateSteps = {
  'sign-certificate': {
    describe: ({ machine }) => `Sign the certificate that ${machine} asks for`,
    async run({ machine: name, publicKey, address, hosts }, context) {
      const machine = machineNamed(context, name);
      const follows = machine && bootCertificateOf(machine);
      if (!machine || follows === undefined) throw new Error(`${name} has no boot certificate`);
      // The key is noted first, by compare-and-swap, so that no two workers sign different keys for one Machine.
      if (acceptedKeyOf(machine) !== publicKey) {
        const { uid, resourceVersion } = machine;
        const metadata = { uid, resourceVersion, annotations: { [ANNOTATION.memberKey]: publicKey } };
        await context.clients.kube.patch(MACHINES, { ...context.world.key, name }, { metadata });
      }
      await offer(context, { machine: name, publicKey, address, hosts, follows });
    },
  },

  'renew-certificate': {
    describe: ({ machine }) => `Sign a renewal of the certificate of ${machine}`,
    run({ machine, address, hosts }, context) {
      const served = memberAt(context.world.etcd, [address])?.certificate;
      if (!served) throw new Error(`the certificate of ${machine} could not be read`);
      return offer(context, { machine, publicKey: served.publicKey, address, hosts, follows: served.pem });
    },
  },

  'offer-client-certificate': {
    describe: () => "Leave the API servers' new client certificate in etcd, for their machines to install",
    async run(_, context) {
      const { world, secrets } = context;
      // These go first, because nothing runs this step again once the certificate is there.
      await remove(context, world.clientRenewal?.oldMessages ?? []);
      await dial(context).leaveMessage(
        certificateMessage(API_SERVERS, keyPairIn(secrets['apiserver-etcd-client']).cert),
      );
    },
  },

  'remove-messages': {
    quiet: true,
    describe: () => 'Remove the requests and certificates from etcd that no machine needs any more',
    run: ({ messages }, context) => remove(context, messages),
  },

  'refuse-messages': {
    warns: true,
    describe: ({ refused }) =>
      `Refuse and remove ${[...new Set(refused.map(({ why, machine }) => REFUSALS[why](machine)))].join('; ')}`,
    async run({ refused }, context) {
      await remove(
        context,
        refused.map(({ message }) => message),
      );
      await context.record.update((record) => void (record.etcd.messagesRefusedAt = context.clients.now()));
    },
  },

  'note-exposed-ca': {
    describe: () => "Note that machines were given the key of etcd's CA, which should therefore be rotated",
    run: ({ fingerprint }, context) => annotateOwner(context, { [ANNOTATION.exposedCa]: fingerprint }),
  },
} satisfies StepDefinitions;

function dial({ clients, world, secrets }: StepContext): EtcdApi {
  const route = messageRoute(world.etcd);
  if (!route) throw new Error('no voter can be reached');
  return dialMember(clients, world, secrets, route);
}

async function offer(context: StepContext, order: Omit<MemberCertificateOrder, 'seconds'>): Promise<void> {
  const { clients, world, secrets } = context;
  const seconds = lifetimeSecondsOf(world.etcdCluster);
  await dial(context).leaveMessage(await clients.memberPki.sign(casIn(secrets['managed-etcd']), { ...order, seconds }));
}

async function remove(context: StepContext, messages: Message[]): Promise<void> {
  for (const message of messages) await dial(context).removeMessage(message);
}
