import { vi } from 'vitest';
import { testContract } from '../support/contract/run.ts';
import { useContractSandbox } from '../support/contract/sandbox-cluster.ts';
import { clusterApiDir } from '../support/sandbox/interop.ts';

// The cases boot no API server, and spend most of their time waiting for a controller's next retry.
vi.setConfig({ maxConcurrency: 8 });

testContract('real', useContractSandbox(clusterApiDir()));
