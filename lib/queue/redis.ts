import { Redis, type RedisOptions } from 'ioredis';
import { explain, UserError } from '../process/errors.ts';
import type { Logger } from '../process/log.ts';
import { addGauge, type Registry } from '../process/metrics.ts';
import { redisOptions, type RedisSettings } from './redis-options.ts';

/** Whether a command waits or fails while Redis is down. Workers wait, and other services have requests to answer. */
export type OutagePolicy = 'wait' | 'fail';

const POLICIES: Record<OutagePolicy, RedisOptions> = {
  // A worker blocks on Redis for up to 10 s, so only a longer silence means a dead connection.
  wait: { maxRetriesPerRequest: null, socketTimeout: 20_000 },
  fail: { maxRetriesPerRequest: 0, enableOfflineQueue: false, commandTimeout: 5000, socketTimeout: 5000 },
};

/** Configuration errors, which a retry can't fix. Errors from a Sentinel are wrapped in another message. */
const REFUSALS: [RegExp, string][] = [
  [/sentinel.*\b(WRONGPASS|NOAUTH)\b/, 'The Sentinels refused the password in QUORATE_REDIS_SENTINEL_PASSWORD.'],
  [/^(WRONGPASS|NOAUTH)\b/, 'Redis refused the user or password in QUORATE_REDIS_URL or QUORATE_REDIS_PASSWORD.'],
  [/No such master/, 'The Sentinels know no master by the name in QUORATE_REDIS_URL.'],
  [/DB index is out of range/, 'Redis has no database with the number in QUORATE_REDIS_URL.'],
  [
    /self.signed certificate|unable to (verify|get local issuer)|certificate signature failure/,
    "Redis's certificate is not trusted. Give its CA in --redis-ca.",
  ],
  [/does not match certificate/, "Redis's certificate is for another name than the one that it was reached by."],
];

/** Resolves once Redis answers, however long that takes. From then on the client reconnects by itself. */
export async function connectRedis(target: string | RedisSettings, policy: OutagePolicy, log: Logger): Promise<Redis> {
  const retry = (attempt: number): number => Math.min(attempt * 100, 1000);
  const redis = new Redis({
    ...redisOptions(typeof target === 'string' ? { redisUrl: target } : target),
    ...POLICIES[policy],
    connectTimeout: 5000,
    retryStrategy: retry,
    sentinelRetryStrategy: retry,
    // After a failover behind one address, the connection may lead to what is now a replica.
    reconnectOnError: ({ message }) => message.includes('READONLY'),
  });
  logOutages(redis, log);
  const connected = Promise.withResolvers<void>();
  const onError = (error: Error): void => {
    const [, message] = REFUSALS.find(([pattern]) => pattern.test(error.message)) ?? [];
    if (message === undefined) return;
    redis.disconnect();
    connected.reject(new UserError(message));
  };
  redis.on('error', onError).on('sentinelError', onError).once('ready', connected.resolve);
  await connected.promise;
  redis.off('error', onError).off('sentinelError', onError);
  return redis;
}

export function measureConnection(registry: Registry, redis: Redis): void {
  addGauge(registry, { name: 'quorate_redis_connected', help: '1 while this process is connected to Redis.' }, () => [
    [{}, Number(redis.status === 'ready')],
  ]);
}

/** Logs once for each outage, not once for each attempt to reconnect. */
function logOutages(redis: Redis, log: Logger): void {
  let reported: string | undefined;
  redis.on('error', (cause) => {
    const error = explain(cause).replace(/ after \d+ms/, '');
    if (error !== reported) log.warn({ error }, 'Redis is unreachable');
    reported = error;
  });
  redis.on('ready', () => {
    if (reported !== undefined) log.info('Redis is back');
    reported = undefined;
  });
}
