import { KEY_TITLES, ROTATION_ENTRIES } from '../../../lib/api/rotation.ts';
import { SECRETS } from '../../../lib/kube/resources.ts';
import type { KeyPair } from '../../../lib/pki/certificates.ts';
import { publicKeyHash } from '../../../lib/pki/keys.ts';
import { patchOwner, type StepContext, type StepDefinitions } from '../../effects/step.ts';
import type { StepArguments } from '../../model/step.ts';
import { purposeOf } from '../../model/trust.ts';
import { keyRingData, keyRingIn, withoutOther, type KeyRing } from '../../observe/key-ring.ts';
import { keyPairIn } from '../../observe/secrets.ts';
import { generateRoot } from '../secrets/effects/content.ts';
import { annotateHolders } from './effects/annotations.ts';

type Args = StepArguments['rotate-key'];

const DESCRIPTIONS: Record<Args['move'], (title: string, generation: number) => string> = {
  number: (title, generation) => `Count ${title} as generation ${generation}, because the cluster is new`,
  begin: (title, generation) => `Start to rotate ${title} to generation ${generation}: new machines trust both keys`,
  switch: (title) => `Change which key signs in the rotation of ${title}: every machine trusts both`,
  drop: (title) => `Delete the key that no longer signs for any machine in the rotation of ${title}`,
};

export const rotationSteps = {
  'rotate-key': {
    claimed: true,
    describe: ({ key, move, generation }) => DESCRIPTIONS[move](KEY_TITLES[key], generation),
    async run(args, context) {
      const secret = context.secrets[purposeOf(context.world, args.key)];
      if (!secret) return;
      const ring = await afterMove(args, keyRingIn(secret), context);
      await annotateHolders(context, args.key, keyRingIn(secret));
      // The Secret's resource version makes this fail if another worker has made the move, or a later one.
      const { [ROTATION_ENTRIES.cert]: _cert, [ROTATION_ENTRIES.key]: _key, ...data } = secret.data ?? {};
      // This annotation of kubectl's would hold a copy of the old key.
      const { 'kubectl.kubernetes.io/last-applied-configuration': _, ...annotations } =
        secret.metadata.annotations ?? {};
      const metadata = { ...secret.metadata, annotations };
      await context.clients.kube.replace(SECRETS, { ...secret, metadata, data, stringData: keyRingData(ring) });
    },
  },

  'restart-kubeadm-machines': {
    describe: ({ after }) =>
      `Set spec.rollout.after to ${after}, to replace the machines that have other keys for etcd`,
    run: ({ after }, context) => patchOwner(context, { spec: { rollout: { after } } }),
  },
} satisfies StepDefinitions;

const fingerprint = ({ key }: KeyPair): string => publicKeyHash(key) ?? '';

async function afterMove(args: Args, { signer, other, state }: KeyRing, context: StepContext): Promise<KeyRing> {
  const { move, generation } = args;
  const present = { generation: state?.generation ?? 0, key: fingerprint(signer), retired: state?.retired ?? [] };
  if (move === 'number') return { signer, state: { ...present, generation } };
  if (move === 'begin') {
    const added = await newKey(args, context);
    return { signer, other: added, state: { ...present, next: { generation, key: fingerprint(added) } } };
  }
  if (!other || !state?.next) throw new Error('the Secret holds only one key');
  if (move === 'drop') return withoutOther({ signer, other, state });
  // The workload goes on getting both CAs, so a switch back need not wait for it again.
  const published = state.published?.for === 'switch' ? state.published : undefined;
  return { signer: other, other: signer, state: { ...state, hasSwitched: true, published } };
}

function newKey({ key, generation }: Args, { world, suppliedKeys }: StepContext): Promise<KeyPair> | KeyPair {
  const supplied = suppliedKeys?.[key];
  return supplied ? keyPairIn(supplied) : generateRoot(key, world, generation);
}
