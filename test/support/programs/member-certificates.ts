import { vi } from 'vitest';
import { certificateMessage, parseRequest } from '../../../lib/etcd/messages.ts';
import { signCertificate } from '../../../lib/pki/certificates.ts';
import { etcdCa } from '../objects/machine-inputs.ts';

/** Does Quorate's part for etcd machines that no operator looks after. */

export function signForMember(publicKey, address, { ca = etcdCa, hosts = [], seconds = 86_400 } = {}) {
  return signCertificate(ca, publicKey, {
    commonName: 'etcd-peer',
    usages: ['server', 'client'],
    hosts: ['localhost', '127.0.0.1', address, ...hosts],
    days: seconds / 86_400,
  });
}

export function requestOf(voter, name) {
  const find = async () => {
    const request = (await voter.listMessages()).find((each) => each.kind === 'request' && each.name === name);
    if (!request) throw new Error(`${name} has left no request`);
    return request;
  };
  return vi.waitFor(find, { timeout: 60_000, interval: 50 });
}

/** Waits for the machine's request at a voter, and leaves its certificate there. Returns the request. */
export async function answerRequest(voter, { name, address }, options?) {
  const request = await requestOf(voter, name);
  const cert = await signForMember(parseRequest(request).publicKey, address, options);
  await voter.leaveMessage(certificateMessage(name, cert));
  await voter.removeMessage(request);
  return request;
}
