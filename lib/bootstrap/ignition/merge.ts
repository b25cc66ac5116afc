import type { IgnitionConfig, IgnitionFile } from './config.ts';

/**
 * Combines configurations, so that a later one adds to an earlier one and overrides it. Version 2 would do the same with
 * repeated entries, but version 3 refuses them, and Flatcar translates every configuration to version 3.
 */
export function mergeConfigs(...configs: IgnitionConfig[]): IgnitionConfig {
  const config = configs.reduce((merged, next) => merge(merged, next, '') as IgnitionConfig, {});
  return { ...config, storage: { ...config.storage, files: withoutOverwritten(config.storage?.files ?? []) } };
}

/** The field that identifies an entry, for each list whose repeated entries are merged. */
const KEYS: Record<string, string> = {
  units: 'name',
  dropins: 'name',
  users: 'name',
  groups: 'name',
  disks: 'device',
  directories: 'path',
  links: 'path',
};

type Fields = Record<string, unknown>;

function merge(earlier: unknown, later: unknown, field: string): unknown {
  if (Array.isArray(later)) {
    const key = KEYS[field];
    const all = [...((earlier ?? []) as Fields[]), ...(later as Fields[])];
    if (key === undefined) return field === 'sshAuthorizedKeys' ? [...new Set(all)] : all;
    // A user's `groups` are plain names.
    const repeats = Map.groupBy(all, (entry) => (typeof entry === 'object' ? entry[key] : entry));
    return [...repeats.values()].map((entries) => entries.reduce((one, next) => merge(one, next, '') as Fields));
  }
  if (typeof later !== 'object' || later === null) return later ?? earlier;
  const merged = { ...(earlier as Fields | undefined) };
  for (const [name, value] of Object.entries(later)) merged[name] = merge(merged[name], value, name);
  return merged;
}

function withoutOverwritten(files: IgnitionFile[]): IgnitionFile[] {
  return files.filter(({ filesystem, path }, index) =>
    files.slice(index + 1).every((later) => later.append || later.path !== path || later.filesystem !== filesystem),
  );
}
