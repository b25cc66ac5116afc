import { SECRETS } from '../../../lib/kube/resources.ts';
import { isKeyPair } from '../../../lib/pki/certificates.ts';
import { workloadOf, type StepDefinitions } from '../../effects/step.ts';
import { keyPairIn } from '../../observe/secrets.ts';
import { PUBLISHED_ETCD_CA } from '../../observe/workload.ts';
import { secretData, tlsData } from './effects/content.ts';
import { storeIssued, storeSecret } from './effects/store.ts';

export const secretSteps = {
  'issue-secret': {
    describe: ({ purpose }) => `Issue the cluster's "${purpose}" Secret`,
    run: async ({ purpose }, context) => storeIssued(context, purpose, await secretData(purpose, context)),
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
