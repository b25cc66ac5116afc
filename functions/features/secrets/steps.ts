import { SECRETS } from '../../../lib/kube/resources.ts';
import { isKeyPair } from '../../../lib/pki/certificates.ts';
import { workloadOf, type StepDefinitions } from '../../effects/step.ts';
import { openStorage } from '../../effects/storage.ts';
import { backupNamed } from '../../model/backups.ts';
import { keyNameOf } from '../../model/keys.ts';
import { holdersOf } from '../../model/rotation.ts';
import { notedTrust } from '../../model/trust.ts';
import { keyRingData, keyRingIn, withoutOther } from '../../observe/key-ring.ts';
import { keyPairIn } from '../../observe/secrets.ts';
import { PUBLISHED_ETCD_CA } from '../../observe/workload.ts';
import { storedKeys } from '../backup/effects/stored-keys.ts';
import { secretData, tlsData } from './effects/content.ts';
import { storeIssued, storeRoot, storeSecret } from './effects/store.ts';

// The cluster's other steps wait for this one.
const READ_TIMEOUT_MS = 7000;

export const secretSteps = {
  'issue-secret': {
    describe: ({ purposes }) =>
      `Issue the cluster's ${purposes.map((each) => `"${each}"`).join(', ')} Secret${purposes.length > 1 ? 's' : ''}`,
    async run({ purposes }, context) {
      const issued = await Promise.all(purposes.map(async (each) => [each, await secretData(each, context)] as const));
      for (const [purpose, content] of issued) await storeIssued(context, purpose, content);
    },
  },

  'restore-key': {
    describe: ({ purpose, backup }) => `Take the cluster's "${purpose}" Secret from the backup ${backup}`,
    async run({ purpose, backup }, context) {
      const { clients, world } = context;
      const { stored } = backupNamed(world, backup)?.spec ?? {};
      if (!stored) return;
      const store = await openStorage(clients, world.key.namespace, stored.storage);
      const resources = await store.readResources(stored.path, AbortSignal.timeout(READ_TIMEOUT_MS));
      const secret = resources && storedKeys(resources)[keyNameOf(purpose)];
      if (!secret) throw new Error('the backup does not hold it');
      // The backup may be from the middle of a rotation that has ended since, and then its second key must not come back.
      const key = keyNameOf(purpose);
      const given = holdersOf(world, key).flatMap((machine) => notedTrust(machine, key)?.length ?? []);
      const hasEnded = given.length > 0 && given.every((count) => count === 1);
      await storeRoot(context, purpose, keyRingData(hasEnded ? withoutOther(keyRingIn(secret)) : keyRingIn(secret)));
    },
  },

  'fetch-etcd-authority': {
    describe: () => "Fetch etcd's CA from the workload's kube-system/cluster-etcd",
    async run(_, context) {
      const ca = keyPairIn(await workloadOf(context).get(SECRETS, PUBLISHED_ETCD_CA));
      if (!isKeyPair(ca)) throw new Error('it does not hold a certificate in tls.crt and its key in tls.key');
      await storeSecret(context, 'etcd', tlsData(ca));
    },
  },
} satisfies StepDefinitions;
