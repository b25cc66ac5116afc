import { InvalidArgumentError } from 'commander';

/** Parsers for the values of flags. */

export function wholeNumber(minimum: number, maximum: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= minimum && Number(text) <= maximum) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${minimum} to ${maximum}.`);
  };
}

export function seconds(text: string): number {
  if (/^\d+(\.\d+)?$/.test(text) && Number(text) >= 0.1 && Number(text) <= 86_400) return Number(text);
  throw new InvalidArgumentError('It must be a number of seconds from 0.1 to 86400.');
}

export function host(text: string): string {
  // An empty host would listen on every interface.
  if (/^\S+$/.test(text)) return text;
  throw new InvalidArgumentError('It must be an IP address or a host name.');
}

const DNS_NAME = /^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/;

export function nonEmpty(text: string): string {
  if (text.trim() !== '') return text;
  throw new InvalidArgumentError('It must not be empty.');
}

/** Empty stands for all namespaces, as it does for every Cluster API provider. */
export function namespace(text: string): string {
  if (/^([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?)?$/.test(text)) return text;
  throw new InvalidArgumentError('It must be the name of a namespace.');
}

export function labelValue(text: string): string {
  if (/^([a-z0-9]([\w.-]{0,61}[a-z0-9])?)?$/i.test(text)) return text;
  throw new InvalidArgumentError("It must be a label's value: up to 63 letters, digits, dashes, underscores and dots.");
}

export function namespacedName(text: string): { namespace: string; name: string } {
  const [namespace = '', name = '', ...rest] = text.split('/');
  if (DNS_NAME.test(namespace) && DNS_NAME.test(name) && rest.length === 0) return { namespace, name };
  throw new InvalidArgumentError('It must be namespace/name.');
}

export function addresses(text: string): { host: string; port: number }[] {
  return text.split(',').map((entry) => {
    const [, name, ipv6, port] = /^(?:([\w.-]+)|\[([\da-f:.]+)\]):(\d+)$/i.exec(entry.trim()) ?? [];
    const host = name ?? ipv6;
    if (host !== undefined && Number(port) >= 1 && Number(port) <= 65_535) return { host, port: Number(port) };
    throw new InvalidArgumentError('It must be a list of host:port, separated by commas.');
  });
}

export function objectName(text: string): string {
  if (DNS_NAME.test(text)) return text;
  throw new InvalidArgumentError('It must be a name of lower-case letters, digits, dashes and dots.');
}

/** As in kubectl, the kind may come first. `cluster/list` is how to back up a cluster that is named like a subcommand. */
export const clusterName = (text: string): string => objectName(text.replace(/^cluster\//, ''));

/** In milliseconds. As for kubectl, 0 is no limit. */
export function duration(text: string): number {
  const match = /^(?:0|(?=.)(?:(\d+(?:\.\d+)?)h)?(?:(\d+(?:\.\d+)?)m)?(?:(\d+(?:\.\d+)?)s)?)$/.exec(text);
  if (!match) throw new InvalidArgumentError('It must be a duration with a unit, such as 90s, 10m or 1h30m.');
  const [, hours = 0, minutes = 0, seconds = 0] = match;
  return 1000 * (3600 * Number(hours) + 60 * Number(minutes) + Number(seconds));
}
