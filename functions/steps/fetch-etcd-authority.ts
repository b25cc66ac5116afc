import { SECRETS } from '../../lib/kube/resources.ts';
import { isKeyPair } from '../../lib/pki/certificates.ts';
import { tlsData } from '../build/secrets.ts';
import { keyPairIn } from '../observe/secrets.ts';
import { PUBLISHED_ETCD_AUTHORITY } from '../observe/workload.ts';
import { storeSecret } from './issue-secret.ts';
import { workloadOf, type StepDefinition } from './step.ts';

export const fetchEtcdAuthority: StepDefinition<object> = {
  describe: () => "Fetch etcd's CA from the workload's kube-system/cluster-etcd",
  async run(_, context) {
    const authority = keyPairIn(await workloadOf(context).get(SECRETS, PUBLISHED_ETCD_AUTHORITY));
    if (!isKeyPair(authority)) throw new Error('it does not hold a certificate in tls.crt and its key in tls.key');
    await storeSecret(context, 'etcd', tlsData(authority));
  },
};
