import { expect, onTestFinished, test, vi } from 'vitest';
import { loadKubeConfig } from '../../../lib/kube/config.ts';
import { certificateReader } from '../../../services/worker/certificate-expiry.ts';
import { credentials } from '../../support/programs/backing-services.ts';

test('a certificate that could not be read is asked for again at once, and seldom once that has lasted', async () => {
  const files = await credentials('https://127.0.0.1:1');
  onTestFinished(files.remove);
  onTestFinished(() => vi.useRealTimers());
  const configOf = vi.fn(() => loadKubeConfig(files.kubeconfig));
  const read = certificateReader(configOf);
  const start = Date.now();
  const tries = [];
  for (const seconds of [0, 0.1, 600, 629, 630]) {
    vi.setSystemTime(start + 1000 * seconds);
    expect(await read({ kubeconfig: '', servers: [] }, 'kube-apiserver-a', 6443, 'a')).toBeUndefined();
    tries.push(configOf.mock.calls.length);
  }
  expect(tries).toEqual([1, 2, 3, 3, 4]);
});
