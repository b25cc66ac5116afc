import type { Arg } from '../../../../lib/api/fields.ts';
import type { Host } from '../host.ts';

/** A command line on which the user's flags replace the defaults, and the paths of both lead into the machine. */
export function commandLine(host: Host, defaults: Record<string, string | undefined>, extra: Arg[]): string[] {
  const kept = Object.entries(defaults).flatMap(([name, value]) =>
    value === undefined || extra.some((arg) => arg.name === name) ? [] : [{ name, value }],
  );
  return [...kept, ...extra].map(({ name, value }) => `--${name}=${localize(host, name, value)}`);
}

function localize(host: Host, name: string, value: string): string {
  // A machine binds its own address, whichever of a VM's interfaces the flag names.
  if (name === 'bind-address') return host.address;
  if (/^listen-.*urls$/.test(name)) {
    const urls = value.split(',').map((url) => url.replace(/\/\/(\[.*\]|[^:/]*)/, `//${host.address}`));
    return [...new Set(urls)].join(',');
  }
  return value.startsWith('/') && !name.endsWith('-prefix') ? host.path(value) : value;
}
