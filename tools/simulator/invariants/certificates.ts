import { ANNOTATION } from '../../../lib/api/names.ts';
import { messageIn } from '../../../lib/etcd/messages.ts';
import type { EtcdWrite } from '../../model/clients.ts';
import { latestOffer } from '../../model/member-certificate.ts';
import { certificateIn, ownKeyOf, readModelCertificate } from '../../model/member-pki.ts';
import { addressHolder } from '../../model/provisioning.ts';
import { addressIn, serverAt, serverOf, type Etcd, type State } from '../../model/state.ts';
import { annotationOf, machineNamed, objectOf } from '../cluster/queries.ts';
import { recordedEndpoints } from '../cluster/record.ts';
import type { Findings } from './checks.ts';

/** What Quorate signs for external members, and what a member may do before it has its own certificate. */

const LOOPBACK = ['localhost', '127.0.0.1', '::1'];

export function* checkCertificates(state: State, { verb, argument }: EtcdWrite, etcd: Etcd): Findings {
  if (verb === 'leave-message') yield* checkSigned(state, argument, etcd);
  const server = verb === 'add' ? serverAt(state, addressIn(argument)) : undefined;
  if (server?.bootCertificate === undefined || server.certificate !== undefined) return;
  // Quorate can't tell the machine from someone who has read its user data and asked first. That learner never starts.
  const accepted = annotationOf(machineNamed(state, server.machine), ANNOTATION.memberKey);
  const isStolen = accepted !== undefined && accepted !== ownKeyOf(server.machine);
  if (!isStolen && !latestOffer(etcd, server))
    yield ['certificate-first', `a learner was added for ${server.machine}, which has no certificate`];
}

function* checkSigned(state: State, role: string, { roles = [] }: Etcd): Findings {
  const message = messageIn(role);
  const certificate = message && certificateIn(message);
  const machine = message && machineNamed(state, message.name);
  if (!message || !certificate) return;
  const { name } = message;
  const server = serverOf(state, name);
  const reported = (machine && addressHolder(state, machine)?.status?.addresses) as { address: string }[] | undefined;
  const own = [
    ...(reported ?? []).map(({ address }) => address),
    ...(server ? [server.address] : []),
    ...(objectOf(state, 'etcd')?.spec.extraSANs ?? []),
    ...LOOPBACK,
  ];
  const foreign = certificate.hosts.find((host) => !own.includes(host));
  if (foreign !== undefined) yield ['own-addresses', `a certificate of ${name} was signed for ${foreign}`];
  const offered = roles.flatMap((other) => messageIn(other) ?? []).filter((other) => other.name === name);
  const earlier = [...offered.map(certificateIn), server?.certificate && readModelCertificate(server.certificate)];
  // A message that someone else has left has no signer, or another one.
  if (
    earlier.some((other) => other && other.signer === certificate.signer && other.publicKey !== certificate.publicKey)
  )
    yield ['one-key', `certificates of ${name} were signed for two keys`];
}

export function* checkPublishedCertificates(state: State): Findings {
  for (const endpoint of recordedEndpoints(state)) {
    const server = serverAt(state, addressIn(endpoint));
    const isOfThisEtcd = server?.member !== undefined && server.member.cluster === state.etcds.at(-1)?.id;
    if (isOfThisEtcd && server.bootCertificate !== undefined && server.certificate === undefined)
      yield ['published-certified', `${server.machine} is published, and serves its boot certificate`];
  }
}
