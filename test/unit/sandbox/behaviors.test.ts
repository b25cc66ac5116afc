import { expect, test } from 'vitest';
import { machineOptionsFor, userDataFor } from '../../../tools/sandbox/provider/behaviors.ts';

test('LimitUserData allows 16,384 bytes and no more', () => {
  expect(userDataFor(['LimitUserData'], 'é'.repeat(8192))).toHaveLength(8192);
  expect(() => userDataFor(['LimitUserData'], `${'é'.repeat(8192)}a`)).toThrow('has 16385 bytes');
});

test('RewriteYAML keeps the header, drops needless escapes, and refuses what is YAML only after templating', () => {
  const rewrite = (body) => userDataFor(['RewriteYAML'], `## template: jinja\n#cloud-config\n${body}\n`);
  expect(rewrite(String.raw`a: "\u007b#"`)).toBe('## template: jinja\n#cloud-config\na: "{#"\n');
  expect(() => rewrite('a: "{{ ds["key"] }}"')).toThrow('line 3 of the bootstrap data is not YAML');
});

test('a behavior that real machines lack fails their boot', () => {
  expect(() => machineOptionsFor(['WaitForNode', 'PublicAddress'], '10.0.1.1', true)).toThrow('PublicAddress');
});
