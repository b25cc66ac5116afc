import { globSync, readFileSync } from 'node:fs';
import { defineConfig } from 'vitest/config';

const minutes = (count: number): number => count * 60_000;

const onRealPrograms = { testTimeout: minutes(5), hookTimeout: minutes(3) };
// A sandbox with clusters in it fills two cores, so these run one file at a time, after the others.
const alone = { ...onRealPrograms, fileParallelism: false };

// Unit tests share their processes, because loading the modules again for each file would take longer than the tests.
// A file that mocks a module needs fresh modules, so it runs in a project that keeps vitest's isolation.
const UNIT = 'test/unit/**/*.test.ts';
const mocking = globSync(UNIT, { cwd: import.meta.dirname }).filter((file) =>
  readFileSync(`${import.meta.dirname}/${file}`, 'utf8').includes('vi.mock('),
);

export default defineConfig({
  test: {
    maxWorkers: 2,
    projects: [
      { test: { name: 'unit', include: [UNIT], exclude: mocking, isolate: false, testTimeout: minutes(1) } },
      { test: { name: 'unit-mocked', include: mocking, testTimeout: minutes(1) } },
      { test: { name: 'simulation', include: ['test/simulation/**/*.test.ts'], testTimeout: minutes(3) } },
      { test: { name: 'deploy', include: ['test/deploy/*.test.ts'], ...alone } },
      { test: { name: 'integration', include: ['test/integration/**/*.test.ts'], ...onRealPrograms } },
      { test: { name: 'sandbox', include: ['test/sandbox/*.test.ts'], ...onRealPrograms } },
      { test: { name: 'e2e', include: ['test/e2e/*.test.ts'], maxConcurrency: 3, ...alone } },
      { test: { name: 'real', include: ['test/real/*.test.ts'], ...alone, testTimeout: minutes(30) } },
      { test: { name: 'chaos', include: ['test/chaos/*.test.ts'], maxConcurrency: 2, ...alone } },
      {
        test: {
          name: 'interop',
          include: ['test/interop/*.test.ts'],
          maxConcurrency: 2,
          ...alone,
          testTimeout: minutes(10),
        },
      },
      {
        test: {
          name: 'long',
          include: ['test/e2e/long/*.test.ts'],
          maxConcurrency: 3,
          ...alone,
          testTimeout: minutes(10),
        },
      },
    ],
  },
});
