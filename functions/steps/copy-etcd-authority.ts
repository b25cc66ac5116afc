import { tlsData } from '../build/secrets.ts';
import { keyPairIn } from '../observe/secrets.ts';
import { storeSecret } from './issue-secret.ts';
import type { StepDefinition } from './step.ts';

export const copyEtcdAuthority: StepDefinition<{ secret: string }> = {
  describe: ({ secret }) => `Copy the CA of the adopted etcd to the Secret ${secret}`,
  run: (_, context) => storeSecret(context, 'managed-etcd', tlsData(keyPairIn(context.vault.adopted))),
};
