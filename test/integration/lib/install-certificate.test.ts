import { spawnSync } from 'node:child_process';
import { createPublicKey } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { certificateMessage, roleName } from '../../../lib/etcd/messages.ts';
import { createCa } from '../../../lib/pki/certificates.ts';
import { generateKey } from '../../../lib/pki/keys.ts';
import { etcdCa } from '../../support/objects/machine-inputs.ts';
import { signForMember } from '../../support/programs/member-certificates.ts';

const SCRIPT = join(import.meta.dirname, '../../../lib/bootstrap/certificate.sh');
const [ownKey, otherKey] = [await generateKey('ECDSA-P256'), await generateKey('ECDSA-P256')];
const [secondCa, unknownCa] = [await createCa('etcd-ca'), await createCa('etcd-ca')];

/** `ahead` is how many hours the signer's clock is ahead of the machine's. */
async function lasting(hours, { key = ownKey, ca = etcdCa, ahead = 0 } = {}) {
  const publicKey = createPublicKey(key).export({ format: 'der', type: 'spki' });
  const clock = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + ahead * 3_600_000);
  return signForMember(publicKey, '192.0.2.1', { ca, seconds: hours * 3600 }).finally(() => clock.mockRestore());
}
const role = (cert, name = 'etcd.1') => roleName(certificateMessage(name, cert));
const present = await lasting(2);

function install(listing) {
  const cwd = mkdtempSync(join(tmpdir(), 'quorate-install-'));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  const files = { crt: present, key: ownKey, cas: etcdCa.cert + secondCa.cert };
  for (const [name, content] of Object.entries(files)) writeFileSync(join(cwd, name), content);
  const script = 'set -euo pipefail; . "$0"; install_certificate etcd.1 ./crt key cas';
  const { status } = spawnSync('bash', ['-c', script, SCRIPT], { cwd, input: listing });
  return [status, readFileSync(join(cwd, 'crt'), 'utf8')];
}

test.for([
  ['for another key', async () => role(await lasting(3, { key: otherKey }))],
  ['from a CA that it does not trust', async () => role(await lasting(3, { ca: unknownCa }))],
  ['that expires sooner', async () => role(await lasting(1))],
  ['that is not valid yet', async () => role(await lasting(3, { ahead: 1 }))],
  ['under another name', async () => role(await lasting(3), 'etcd-1')],
])('a machine does not install a certificate %s', async ([, listing]) => {
  expect(install(await listing())).toEqual([1, present]);
});

test("it installs the latest, from any trusted CA, out of the gateway's JSON with other roles in it", async () => {
  const latest = await lasting(4, { ca: secondCa, ahead: 0.05 });
  const roles = ['root', 'quorate/certificate/etcd.1/junk', role(latest), role(await lasting(3))];
  expect(install(JSON.stringify({ roles }))).toEqual([0, latest]);
});
