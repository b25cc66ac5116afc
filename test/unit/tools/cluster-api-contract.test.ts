import { ModelCluster } from '../../support/contract/model-cluster.ts';
import { testContract } from '../../support/contract/run.ts';

testContract('model', () => new ModelCluster().create());
