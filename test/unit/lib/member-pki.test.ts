import { createPrivateKey, X509Certificate } from 'node:crypto';
import { expect, test } from 'vitest';
import { memberPki } from '../../../lib/etcd/member-pki.ts';
import { certificateMessage, requestMessage } from '../../../lib/etcd/messages.ts';
import { createCa, isSignedBy } from '../../../lib/pki/certificates.ts';
import { generateKey } from '../../../lib/pki/keys.ts';
import { AS_CA, newCa } from '../../support/programs/openssl.ts';

// They have one name, so that only a signature tells them apart.
const [ca, otherCa] = await Promise.all([createCa('etcd-ca'), createCa('etcd-ca')]);
const bootOf = (machine, issuer = ca) =>
  memberPki.issueBootCertificate(issuer, { machine, serves: false, bootTimeoutSeconds: 600 });
const [boot, sibling, foreign] = await Promise.all([bootOf('one'), bootOf('two'), bootOf('one', otherCa)]);
const [key, otherKey] = await Promise.all([generateKey('ECDSA-P256'), generateKey('ECDSA-P256')]);
const request = requestMessage('one', key, boot.key);
const publicKey = memberPki.verifyRequest(request, boot.cert, [ca]);
const order = { machine: 'one', publicKey, address: '10.0.0.1', hosts: [], seconds: 600, follows: boot.cert };

test("a request gets a certificate for the machine's own key, with the names that Quorate chooses", async () => {
  const message = await memberPki.sign([ca], { ...order, hosts: ['10.0.0.1', 'fd00::1', 'one.example'] });
  const certificate = memberPki.verifyCertificate(message, [ca]);
  expect(certificate).toMatchObject({ publicKey, bootOf: undefined });
  expect(certificate.hosts).toEqual(['10.0.0.1', 'FD00:0:0:0:0:0:0:1', 'one.example']);
  const parsed = new X509Certificate(certificate.pem);
  expect([parsed.ca, parsed.checkPrivateKey(createPrivateKey(key))]).toEqual([false, true]);
  expect(memberPki.read(boot.cert).bootOf).toBe('one');
});

const [keyPart, signature] = request.body.split('.');
test.each([
  ["signed with another machine's boot key", requestMessage('one', key, sibling.key), boot],
  ['signed with its own key', requestMessage('one', key, key), boot],
  ['signed for another machine', { ...requestMessage('two', key, boot.key), name: 'one' }, boot],
  ['whose boot certificate is from another CA', requestMessage('one', key, foreign.key), foreign],
  ['for the boot key itself', requestMessage('one', boot.key, boot.key), boot],
  ['for another kind of key', requestMessage('one', await generateKey('ECDSA-P384'), boot.key), boot],
  [
    'with another key put in',
    { ...request, body: `${requestMessage('one', otherKey, key).body.split('.')[0]}.${signature}` },
    boot,
  ],
  ['that also asks for an address', { ...request, body: `${request.body}.${btoa('10.0.0.2')}` }, boot],
  ['without a signature', { ...request, body: keyPart }, boot],
  ['that is no request', { ...request, body: 'AAAA.AAAA' }, boot],
])('a request %s is not accepted', (_, message, { cert }) => {
  expect(memberPki.verifyRequest(message, cert, [ca])).toBeUndefined();
});

test.each([
  ['from another CA', certificateMessage('one', foreign.cert)],
  ['that is no certificate', { kind: 'certificate', name: 'one', body: 'AAAA' }],
])('a certificate %s is not accepted', (_, message) => {
  expect(memberPki.verifyCertificate(message, [ca])).toBeUndefined();
});

test('a certificate is signed by the CA of the one before it, whichever CA signs for new machines', async () => {
  const { pem } = memberPki.verifyCertificate(await memberPki.sign([otherCa, ca], order), [otherCa, ca]);
  expect([isSignedBy(pem, ca.cert), isSignedBy(pem, otherCa.cert)]).toEqual([true, false]);
  await expect(memberPki.sign([otherCa], order)).rejects.toThrow('no longer has the key of the CA');
});

test("names that the CA may not sign for are left out, unless it is the member's address", async () => {
  const constraints = 'nameConstraints=critical,permitted;DNS:localhost,permitted;IP:10.0.0.0/255.0.0.0';
  const limited = newCa({ extensions: [...AS_CA, constraints] });
  const within = { ...order, follows: (await bootOf('one', limited)).cert };
  const message = await memberPki.sign([limited], { ...within, hosts: ['localhost', 'one.example', '192.0.2.1'] });
  expect(memberPki.verifyCertificate(message, [limited]).hosts).toEqual(['10.0.0.1', 'localhost']);
  await expect(memberPki.sign([limited], { ...within, address: '192.0.2.1' })).rejects.toThrow("don't allow 192.0.2.1");
});
