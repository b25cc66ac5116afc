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
