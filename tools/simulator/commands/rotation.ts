import 'reflect-metadata';
import assert from 'node:assert/strict';
import * as x509 from '@peculiar/x509';
import { z } from 'zod';
import { tlsData } from '../../../functions/features/secrets/effects/content.ts';
import { keyRingIn } from '../../../functions/observe/key-ring.ts';
import { MACHINES } from '../../../lib/api/cluster-api.ts';
import { LABEL, SECRET_PURPOSES } from '../../../lib/api/names.ts';
import { ROTATED_KEYS, ROTATION_PHASES, TRUST_ANNOTATION, type RotatedKey } from '../../../lib/api/rotation.ts';
import { ownerReference } from '../../../lib/kube/objects.ts';
import { SECRETS } from '../../../lib/kube/resources.ts';
import type { KeyPair } from '../../../lib/pki/certificates.ts';
import { generateKey, importSigningKey, publicKeyPem } from '../../../lib/pki/keys.ts';
import { create } from '../../model/api-server.ts';
import { all, amend } from '../../model/objects.ts';
import type { State } from '../../model/state.ts';
import { KEY } from '../cluster/manifests.ts';
import { hasKubeadm, objectOf, secretFor, type Role } from '../cluster/queries.ts';
import { tick } from '../engine/clock.ts';
import { rootOf } from '../invariants/trust.ts';
import { command, Count, required } from './command.ts';
import { changeSpec, ownerOf } from './edits.ts';

/** The commands about rotating a CA or the service-account key. */

const Key = z.enum(ROTATED_KEYS);
const Phase = z.enum(ROTATION_PHASES);
const PHASE_LIMIT_MS = 3_600_000;

const roleOfKey = (state: State, key: RotatedKey): Role => (key === 'etcd' && objectOf(state, 'etcd') ? 'etcd' : 'cp');

const statusOf = (state: State, key: RotatedKey): { phase: string; generation: number } | undefined =>
  objectOf(state, roleOfKey(state, key))?.status?.rotations?.find((each) => each.key === key);

/** Quorate's own CAs are dated by the wall clock, and this one has to be valid on the model's. */
async function suppliedCa(name: string): Promise<KeyPair> {
  const key = await generateKey('ECDSA-P256');
  const certificate = await x509.X509CertificateGenerator.create({
    subject: `CN=${name}`,
    issuer: `CN=${name}`,
    notBefore: new Date(0),
    notAfter: new Date('2999-01-01'),
    publicKey: new x509.PublicKey(publicKeyPem(key)),
    signingKey: await importSigningKey(key),
    signingAlgorithm: { name: 'ECDSA', hash: 'SHA-256' },
    extensions: [new x509.BasicConstraintsExtension(true)],
  });
  return { cert: certificate.toString('pem'), key };
}

export const ROTATION_EXPECTATIONS = {
  /** The phase and the generation in status. */
  rotation: command([Key, Phase, Count], ({ state }, key, phase, generation) => {
    const status = statusOf(state, key);
    assert.deepEqual([status?.phase, status?.generation], [phase, generation]);
  }),
};

export const ROTATION = {
  /** Asks for the next generation. It may name a new CA that a person supplies, or the CA that is in use. */
  rotate: command([Key, z.enum(['supplied', 'same']).optional()], async (simulation, key, source) => {
    const { state, memory } = simulation;
    const role = roleOfKey(state, key);
    required(role === 'etcd' || !hasKubeadm(state), 'a KubeadmControlPlane has no such field');
    const secret = secretFor(state, rootOf(state, key));
    const ring = secret && keyRingIn(secret);
    const secretRef = source ? { name: `supplied-${state.serial}` } : null;
    if (secretRef) {
      const pair = source === 'same' ? required(ring, 'there is no CA').signer : await suppliedCa(secretRef.name);
      const metadata = { ...KEY, ...secretRef, ownerReferences: [ownerReference(ownerOf(state, 'cluster'))] };
      create(state, SECRETS, { metadata, stringData: tlsData(pair) });
    }
    changeSpec(state, role, { rotation: { [key]: { generation: (ring?.state?.generation ?? 0) + 1, secretRef } } });
    simulation.memory = { ...memory, rotated: [...new Set(memory.rotated).add(key)] };
  }),
  'take-back': command([Key], ({ state, memory }, key) => {
    required(memory.rotated?.includes(key), 'no rotation was asked for');
    changeSpec(state, roleOfKey(state, key), { rotation: { [key]: null } });
  }),
  /** Lets time pass until status shows this phase. */
  'until-phase': command([Key, Phase], async (simulation, key, phase) => {
    const { state } = simulation;
    const end = state.now + PHASE_LIMIT_MS;
    while (statusOf(state, key)?.phase !== phase && !simulation.violation) {
      required(state.now < end, `the phase stays ${statusOf(state, key)?.phase}`);
      await tick(simulation, end);
    }
  }),
  /** As with an earlier release, no Machine says which keys it has. */
  'forget-trust': command([], ({ state }) => {
    for (const machine of all(state, MACHINES))
      amend(state, machine, { metadata: { annotations: { [TRUST_ANNOTATION]: null } } });
  }),
  /** Makes one of the cluster's Secrets look like one that a person has supplied. */
  'disown-secret': command([z.enum(SECRET_PURPOSES)], ({ state }, purpose) => {
    const secret = required(secretFor(state, purpose), 'there is no such Secret');
    amend(state, secret, { metadata: { labels: { [LABEL.managedBy]: null } } });
  }),
};
