import { Redis, type RedisOptions } from 'ioredis';
import { explain, UserError } from '../errors.ts';
import type { Logger } from '../log.ts';

/** What a command does while Redis is away: a worker has nothing better to do than wait, but the others have. */
export type OutagePolicy = 'wait' | 'fail';

const POLICIES: Record<OutagePolicy, RedisOptions> = {
  // A worker blocks on Redis for up to 10 s, so only a longer silence means a dead connection.
  wait: { maxRetriesPerRequest: null, socketTimeout: 20_000 },
  fail: { maxRetriesPerRequest: 0, enableOfflineQueue: false, commandTimeout: 5000, socketTimeout: 5000 },
};

const REFUSED_LOGIN = /^(WRONGPASS|NOAUTH)\b/;

export function redisUrl(url = process.env['QUORATE_REDIS_URL']): string {
  if (!url) throw new UserError('Set QUORATE_REDIS_URL, such as redis://:password@127.0.0.1:6379.');
  const parsed = URL.parse(url);
  // The value is not quoted, because it holds a password.
  if (!parsed?.hostname || !['redis:', 'rediss:'].includes(parsed.protocol))
    throw new UserError('QUORATE_REDIS_URL must be a redis:// or rediss:// URL with a host.');
  return url;
}

/** Resolves once Redis answers, however long that takes. From then on the client reconnects by itself. */
export async function connectRedis(url: string, policy: OutagePolicy, log: Logger): Promise<Redis> {
  const redis = new Redis(url, {
    ...POLICIES[policy],
    connectTimeout: 5000,
    retryStrategy: (attempt) => Math.min(attempt * 100, 1000),
  });
  logOutages(redis, log);
  const connected = Promise.withResolvers<void>();
  const onError = (error: Error): void => {
    if (!REFUSED_LOGIN.test(error.message)) return;
    redis.disconnect();
    connected.reject(new UserError('Redis refused the user or password in QUORATE_REDIS_URL.'));
  };
  redis.on('error', onError).once('ready', connected.resolve);
  await connected.promise;
  redis.off('error', onError);
  return redis;
}

/** One line for each outage, not one for each attempt. */
function logOutages(redis: Redis, log: Logger): void {
  let reported: string | undefined;
  redis.on('error', (cause) => {
    const error = explain(cause);
    if (error !== reported) log.warn({ error }, 'Redis is unreachable');
    reported = error;
  });
  redis.on('ready', () => {
    if (reported !== undefined) log.info('Redis is back');
    reported = undefined;
  });
}
