import { defineConfig } from 'vitest/config';

const test = { name: 'package', include: ['test/package/*.test.ts'], testTimeout: 600_000, hookTimeout: 600_000 };

export default defineConfig({ test: { projects: [{ test }] } });
