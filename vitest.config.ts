import { defineConfig } from 'vitest/config';

const minutes = (count: number): number => count * 60_000;

// Suites that start real programs run one file at a time, after the unit tests.
const onRealPrograms = { fileParallelism: false, testTimeout: minutes(5), hookTimeout: minutes(3) };

export default defineConfig({
  test: {
    maxWorkers: 2,
    projects: [
      { test: { name: 'unit', include: ['test/unit/**/*.test.ts'], testTimeout: minutes(1) } },
      { test: { name: 'simulation', include: ['test/simulation/**/*.test.ts'], testTimeout: minutes(3) } },
      { test: { name: 'deploy', include: ['test/deploy/*.test.ts'], ...onRealPrograms } },
      { test: { name: 'integration', include: ['test/integration/**/*.test.ts'], ...onRealPrograms } },
      { test: { name: 'e2e', include: ['test/e2e/*.test.ts'], maxConcurrency: 3, ...onRealPrograms } },
      { test: { name: 'chaos', include: ['test/chaos/*.test.ts'], maxConcurrency: 2, ...onRealPrograms } },
      {
        test: {
          name: 'interop',
          include: ['test/interop/*.test.ts'],
          maxConcurrency: 2,
          ...onRealPrograms,
          testTimeout: minutes(10),
        },
      },
      {
        test: {
          name: 'long',
          include: ['test/e2e/long/*.test.ts'],
          maxConcurrency: 3,
          ...onRealPrograms,
          testTimeout: minutes(10),
        },
      },
    ],
  },
});
