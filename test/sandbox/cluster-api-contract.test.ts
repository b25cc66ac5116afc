import { testContract } from '../support/contract/run.ts';
import { useContractSandbox } from '../support/contract/sandbox-cluster.ts';

testContract('standIn', useContractSandbox());
