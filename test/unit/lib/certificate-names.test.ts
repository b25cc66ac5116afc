import { X509Certificate } from 'node:crypto';
import { expect, test } from 'vitest';
import { createCa, issueCertificate } from '../../../lib/pki/certificates.ts';

test.each(['10.0.0.1', '::1', '2001:DB8::1', '::ffff:10.0.0.1', '64:ff9b::192.0.2.1'])(
  'a certificate for %s is valid for that address',
  async (address) => {
    const request = { commonName: 'member', usages: ['server'], hosts: [address], days: 1 };
    const { cert } = await issueCertificate(await createCa('etcd'), request);
    expect(new X509Certificate(cert).checkIP(address)).toBe(address);
  },
);
