import { MACHINES } from '../../../../lib/api/cluster-api.ts';
import { TRUST_ANNOTATION, type RotatedKey } from '../../../../lib/api/rotation.ts';
import { secretText } from '../../../../lib/kube/objects.ts';
import { SECRETS } from '../../../../lib/kube/resources.ts';
import { unlessGone, type StepContext } from '../../../effects/step.ts';
import { holdersOf } from '../../../model/rotation.ts';
import { notedTrust, presentTrust, trustOf, withTrust, type Trust } from '../../../model/trust.ts';
import type { MachineFacts } from '../../../model/world.ts';
import type { KeyRing } from '../../../observe/key-ring.ts';

/**
 * Makes each Machine say which keys it has, before the Secret changes. One that doesn't would count as having the next
 * phase's. It throws if a Machine turns out to have other keys than the move was decided on.
 */
export async function annotateHolders(context: StepContext, key: RotatedKey, ring: KeyRing): Promise<void> {
  const { clients, world } = context;
  for (const machine of holdersOf(world, key)) {
    const assumed = trustOf(world, machine, key);
    const data = ring.other && (await bootstrapDataOf(context, machine));
    const actual = (data && earlierTrustIn(data, ring, presentTrust(world, key))) || assumed;
    const isAsAssumed = actual.join() === assumed.join();
    if (isAsAssumed && notedTrust(machine, key)) continue;
    const { name, resourceVersion } = machine;
    const metadata = { resourceVersion, annotations: { [TRUST_ANNOTATION]: withTrust(machine, key, actual) } };
    await clients.kube.patch(MACHINES, { ...world.key, name }, { metadata }).catch(unlessGone);
    if (!isAsAssumed) throw new Error(`${name} was given the keys of an earlier phase, so it is replaced first`);
  }
}

async function bootstrapDataOf({ clients, world }: StepContext, machine: MachineFacts): Promise<string | undefined> {
  const name = (await clients.kube.get(MACHINES, { ...world.key, name: machine.name }))?.spec.bootstrap.dataSecretName;
  return name === undefined ? undefined : secretText(await clients.kube.get(SECRETS, { ...world.key, name }), 'value');
}

/**
 * The bootstrap provider reads the Secrets from a cache, which may lag. This gives a machine's keys if its bootstrap data
 * proves that they are not the Secret's present ones: it has the other private key, or lacks the other certificate.
 */
export function earlierTrustIn(data: string, ring: KeyRing, [signer = '', other = '']: Trust): Trust | undefined {
  const texts = [ring.signer.cert, ring.signer.key, ring.other?.cert ?? '', ring.other?.key ?? ''];
  const [trustsSigner, , trustsOther, hasOtherKey] = texts.map((text) => {
    // Letters and digits are the same in cloud-config and in Ignition's URLs.
    const runs = (text.match(/[A-Za-z0-9]{20,}/g) ?? []).filter((run) =>
      texts.every((each) => each === text || !each.includes(run)),
    );
    return runs.length > 0 && runs.every((run) => data.includes(run));
  });
  if (hasOtherKey) return trustsSigner ? [other, signer] : [other];
  if (trustsSigner === trustsOther) return undefined;
  return trustsSigner ? [signer] : [other];
}
