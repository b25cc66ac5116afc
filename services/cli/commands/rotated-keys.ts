import { InvalidArgumentError } from 'commander';
import type { RotatedKey } from '../../../lib/api/rotation.ts';
import type { KeyChoice } from '../actions/rotation-requests.ts';

/** What `--ca` calls each key. */
const KEY_NAMES: Readonly<Record<RotatedKey, string>> = {
  etcd: 'etcd',
  ca: 'cluster',
  proxy: 'front-proxy',
  sa: 'service-account',
};

/** Parses `--ca`, which takes a list and may be repeated. The names in `spec.rotation` work too. */
export function keyChoices(text: string, earlier: KeyChoice[] = []): KeyChoice[] {
  const chosen = text.split(',').map((word) => {
    const key = word === 'all' ? word : Object.entries(KEY_NAMES).find((names) => names.includes(word))?.[0];
    if (key === undefined) throw new InvalidArgumentError(`Give ${Object.values(KEY_NAMES).join(', ')} or all.`);
    return key as KeyChoice;
  });
  return [...new Set([...earlier, ...chosen])];
}
