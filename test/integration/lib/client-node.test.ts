import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';

test("client-node's typed clients are not loaded", () => {
  const script = `
    import { registerHooks } from 'node:module';
    registerHooks({ load: (url, context, next) => (console.log(url), next(url, context)) });
    await import('${new URL('../../../lib/kube/client-node.ts', import.meta.url).href}');`;
  const loaded = execFileSync(process.execPath, ['--input-type=module', '-e', script], { encoding: 'utf8' });
  expect(loaded).toContain('client-node/dist/config.js');
  expect(loaded).not.toMatch(/client-node\/dist\/gen\/(models|types)\//);
});
