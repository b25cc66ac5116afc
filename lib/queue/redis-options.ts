import { isIP } from 'node:net';
import { createSecureContext, type ConnectionOptions } from 'node:tls';
import type { RedisOptions } from 'ioredis';
import { explain, UserError } from '../process/errors.ts';
import { tlsTrustOptions } from '../pki/pem.ts';
import { readSetting } from '../process/read-setting.ts';

/** Where Redis is. Passwords come from the environment alone, because every user of a host can read its flags. */
export interface RedisSettings {
  /** The default is `QUORATE_REDIS_URL`. */
  redisUrl?: string;
  /** With Sentinels, the host in the URL is the name of the master. */
  redisSentinels?: { host: string; port: number }[];
  redisCa?: string;
  redisCert?: string;
  redisKey?: string;
}

// No message quotes the URL, because it may hold a password.

export function redisUrl(url = process.env['QUORATE_REDIS_URL']): string {
  if (!url) throw new UserError('Set QUORATE_REDIS_URL, such as redis://:password@127.0.0.1:6379.');
  const parsed = URL.parse(url);
  if (!parsed?.hostname || !['redis:', 'rediss:'].includes(parsed.protocol))
    throw new UserError('QUORATE_REDIS_URL must be a redis:// or rediss:// URL with a host.');
  if (!/^(\/\d*)?$/.test(parsed.pathname + parsed.search + parsed.hash))
    throw new UserError('QUORATE_REDIS_URL may have only a database number after its host, such as /2.');
  return url;
}

export function redisOptions(settings: RedisSettings, env = process.env): RedisOptions {
  const url = new URL(redisUrl(settings.redisUrl));
  const host = url.hostname.replace(/^\[|\]$/g, '');
  const tls = tlsOptions(url, settings);
  const login = {
    username: decode(url.username) || undefined,
    password: env['QUORATE_REDIS_PASSWORD'] || decode(url.password) || undefined,
    db: Number(url.pathname.slice(1)),
  };
  if (!settings.redisSentinels) {
    const named = tls && { ...tls, servername: isIP(host) ? undefined : host };
    return { ...login, host, port: Number(url.port || 6379), tls: named };
  }
  if (url.port) throw new UserError("With --redis-sentinels, QUORATE_REDIS_URL takes the master's name and no port.");
  return {
    ...login,
    name: host,
    sentinels: settings.redisSentinels,
    sentinelPassword: env['QUORATE_REDIS_SENTINEL_PASSWORD'] || undefined,
    sentinelCommandTimeout: 5000,
    // Otherwise a master that was replaced while it still ran would keep its clients.
    failoverDetector: true,
    tls,
    sentinelTLS: tls,
    enableTLSForSentinelMode: tls !== undefined,
  };
}

function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw new UserError('QUORATE_REDIS_URL has a stray %. Write it as %25, or use QUORATE_REDIS_PASSWORD.');
  }
}

function tlsOptions(url: URL, { redisCa, redisCert, redisKey }: RedisSettings): ConnectionOptions | undefined {
  if (url.protocol === 'redis:') {
    if ((redisCa ?? redisCert ?? redisKey) === undefined) return undefined;
    throw new UserError('--redis-ca, --redis-cert and --redis-key need a rediss:// URL in QUORATE_REDIS_URL.');
  }
  const ca = redisCa === undefined ? undefined : readSetting('--redis-ca', redisCa);
  if (ca !== undefined && !ca.includes('-----BEGIN CERTIFICATE-----'))
    throw new UserError(`--redis-ca ${redisCa} is not a PEM certificate.`);
  if (redisCert === undefined && redisKey === undefined) return tlsTrustOptions(ca);
  if (redisCert === undefined || redisKey === undefined)
    throw new UserError('Give both --redis-cert and --redis-key, or neither.');
  const pair = { cert: readSetting('--redis-cert', redisCert), key: readSetting('--redis-key', redisKey) };
  try {
    createSecureContext(pair);
  } catch (error) {
    throw new UserError(`--redis-cert and --redis-key are not a PEM certificate and its key: ${explain(error)}`);
  }
  return { ...tlsTrustOptions(ca), ...pair };
}
